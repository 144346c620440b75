"""The graph of similar snapshots, built without an N × N matrix."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.compiled import kernel, vector_kernel
from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.links import LINK, SAMPLED_PER_NODE, above, strongest
from xr_regimes.numerics.fields.matrix import Matrix, rows_within_budget
from xr_regimes.numerics.memory import require_memory
from xr_regimes.numerics.progress import progress_bar

MOST_SNAPSHOTS = 200_000

_BYTES_PER_LINK = 64  # the list of links with its margin, and the lists by node
_BYTES_PER_SEARCHED_LINK = 200
_FEW_ROWS = 600
LEAST_WEIGHT = 1e-12  # Infomap needs positive weights, and below this they are rounding


class Cosines(NamedTuple):
    """Similarity of rows i and j of a centred matrix: ``(x_i·x_j + left_i·right_j) / n_i / n_j``.

    The low-rank term puts the mean field back, so the matrix itself can stay centred.
    """

    left: np.ndarray
    right: np.ndarray
    inverse_norm: np.ndarray


class Exclusion(NamedTuple):
    """Rows of one ``member`` whose ``day`` differs by at most ``window`` are never linked."""

    day: np.ndarray
    member: np.ndarray
    window: float


class Graph(NamedTuple):
    links: np.ndarray  # of LINK; all above the threshold that it was built for
    mean: float
    spread: float
    highest: float  # among the pairs that may be linked

    def threshold(self, thr: float) -> float:
        return self.mean + thr * self.spread


def cosines(
    norms: np.ndarray, along_mean: np.ndarray, mean_norm: float, along_constants: np.ndarray
) -> Cosines:
    """Terms for the cosine of ``x + mean`` less its parts along some orthonormal constants.

    The arguments are squared norms and dot products, with ``mean`` already free of the constants.
    """
    shifted = (along_mean + mean_norm / 2)[:, None]
    ones = np.ones_like(shifted)
    left, right = (
        np.hstack([shifted, ones, along_constants]),
        np.hstack([ones, shifted, -along_constants]),
    )
    squared = norms + np.einsum("ij,ij->i", left, right)
    has_direction = squared > 1e-13 * (norms + mean_norm)
    return Cosines(left, right, has_direction / np.sqrt(np.where(has_direction, squared, 1)))


def check_size(n_snapshots: int) -> None:
    """Refuse a record whose pairs would take hours."""
    if n_snapshots > MOST_SNAPSHOTS:
        raise ValueError(
            f"Infomap compares every pair of snapshots; {n_snapshots:,} are past the limit of "
            f"{MOST_SNAPSHOTS:,}, whatever thr and neighbors= are. Pass every n-th snapshot."
        )


def similarity_graph(
    matrix: Matrix,
    terms: Cosines,
    thr: float,
    neighbors: int | None,
    exclusion: Exclusion,
    progress: bool | None,
) -> Graph:
    """Every pair more similar than ``mean + thr * spread`` of all distinct pairs.

    The threshold is known only after the last pair, so links are gathered above a safe estimate.
    """
    floor = _safe_floor(matrix, terms, thr, neighbors, exclusion)
    graph = _gather(matrix, terms, thr, floor, neighbors, exclusion, progress)
    if graph.threshold(thr) < floor:
        graph = _gather(matrix, terms, thr, graph.threshold(thr), neighbors, exclusion, progress)
    return graph


def _safe_floor(
    matrix: Matrix, terms: Cosines, thr: float, neighbors: int | None, exclusion: Exclusion
) -> float:
    """A similarity a little below the threshold, from a sample that also foretells the links."""
    n_rows = matrix.shape[0]
    if n_rows <= _FEW_ROWS:
        return -np.inf
    count = rows_within_budget(matrix, min(1000, n_rows // 4))
    rows = np.sort(np.random.default_rng(0).choice(n_rows, count, replace=False))
    sample = matrix.run(ops.take(rows, n_rows))[0]
    block = sample @ sample.T
    _to_similarities(block, *[[term[rows] for term in terms]] * 2)
    values = block[np.triu_indices(count, 1)]
    estimate = values.mean() + thr * values.std()
    expected = np.mean(values > max(estimate, LEAST_WEIGHT)) * n_rows * (n_rows - 1) / 2
    _check_fits(min(expected, 3 * n_rows * (neighbors or n_rows)), n_rows, thr)
    return estimate - 3 * (1 + abs(thr) / 2) * _sampling_error(block)


def _sampling_error(block: np.ndarray) -> float:
    # Pairs share rows, so the rows' own means and spreads set the error, not the pair count.
    np.fill_diagonal(block, block[np.triu_indices(len(block), 1)].mean())
    by_row = np.hypot(block.mean(axis=1).std(), block.std(axis=1).std())
    return float(2 * by_row / np.sqrt(len(block)) + block.std() / len(block))


def _check_fits(n_links: float, n_rows: int, thr: float) -> None:
    n_searched = min(n_links, n_rows * SAMPLED_PER_NODE)
    require_memory(
        n_links * _BYTES_PER_LINK + n_searched * _BYTES_PER_SEARCHED_LINK,
        f"The {n_links:,.0f} or so links that thr={thr:g} gives",
        "Keep each snapshot's strongest links with neighbors=100 or so, or raise thr.",
    )


def _gather(
    matrix: Matrix,
    terms: Cosines,
    thr: float,
    floor: float,
    neighbors: int | None,
    exclusion: Exclusion,
    progress: bool | None,
) -> Graph:
    n_rows = matrix.shape[0]
    # As the rows' strongest links come in, later blocks can pass over ever more of theirs.
    lightest = np.zeros(n_rows)
    per_row = (*terms, np.arange(n_rows), exclusion.day, exclusion.member, lightest)
    function = functools.partial(
        _block_links, floor=max(floor, LEAST_WEIGHT), window=exclusion.window, neighbors=neighbors
    )
    pieces, moments = [], []
    with progress_bar("Similarities", n_rows * (n_rows - 1) // 2, progress) as bar:
        for _, _, (links, summary) in matrix.pairs(function, per_row, np.float64):
            pieces.append(links)
            moments.append(summary)
            if neighbors and sum(map(len, pieces)) > 3 * n_rows * neighbors:
                pieces = [strongest(above(pieces, floor), neighbors, lightest)]
            bar.update(int(summary[0]))
    counts, means, squares, highest = np.transpose(moments)
    mean = counts @ means / counts.sum()
    spread = np.sqrt((squares.sum() + counts @ (means - mean) ** 2) / counts.sum())
    links = above(pieces, mean + thr * spread)
    return Graph(strongest(links, neighbors), float(mean), float(spread), float(highest.max()))


def _to_similarities(block: np.ndarray, first: list[np.ndarray], second: list[np.ndarray]) -> None:
    _add_and_scale(block, *map(np.array, (first[0], first[2], second[1].T.copy(), second[2])))


@vector_kernel
def _add_and_scale(
    block: np.ndarray, left: np.ndarray, down: np.ndarray, right: np.ndarray, across: np.ndarray
) -> None:
    for i in range(block.shape[0]):
        for term in range(left.shape[1]):
            factor = left[i, term]
            for j in range(block.shape[1]):
                block[i, j] += factor * right[term, j]
        for j in range(block.shape[1]):
            block[i, j] *= down[i] * across[j]


def _block_links(
    products: np.ndarray,
    is_diagonal: bool,
    first: list[np.ndarray],
    second: list[np.ndarray],
    *,
    floor: float,
    window: float,
    neighbors: int | None,
) -> tuple[np.ndarray, tuple[float, ...]]:
    """A block's links above ``floor``; and its pairs' count, mean, squared deviations and top."""
    block = np.require(products, requirements=["C", "W"])
    _to_similarities(block, first, second)
    count, mean, squares = _moments(block, is_diagonal)
    links = np.empty(np.count_nonzero(block > floor), LINK)
    down, across = (np.column_stack(side[3:]) for side in (first, second))
    n_links, highest = _collect(block, is_diagonal, down, across, floor, window, links)
    return strongest(links[:n_links], neighbors), (count, mean, squares, highest)


@kernel
def _collect(
    block: np.ndarray,
    is_diagonal: bool,
    first: np.ndarray,
    second: np.ndarray,
    floor: float,
    window: float,
    links: np.ndarray,
) -> tuple[int, float]:
    """``first`` and ``second`` hold each row's number, day, member and lightest link."""
    count, highest = 0, -np.inf
    for i in range(block.shape[0]):
        for j in range(i + 1 if is_diagonal else 0, block.shape[1]):
            value = block[i, j]
            if value <= floor and value <= highest:
                continue
            if first[i, 2] == second[j, 2] and abs(first[i, 1] - second[j, 1]) <= window:
                continue
            highest = max(highest, value)
            if value > floor and value >= min(first[i, 3], second[j, 3]):
                links[count].first, links[count].second = first[i, 0], second[j, 0]
                links[count].weight = value
                count += 1
    return count, highest


@vector_kernel
def _moments(block: np.ndarray, is_diagonal: bool) -> tuple[float, float, float]:
    origin = block[0, -1]  # sums about a typical value keep a tiny spread exact
    count, total, squares = 0, 0.0, 0.0
    for i in range(block.shape[0]):
        row = block[i, i + 1 if is_diagonal else 0 :]
        count += row.size
        for j in range(row.size):
            total += row[j] - origin
            squares += (row[j] - origin) * (row[j] - origin)
    offset = total / max(count, 1)
    return count, origin + offset, max(squares - offset * total, 0.0)
