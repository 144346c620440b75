"""k-means: try every start in a small sketch, then converge the best in the full space."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.fields import eofs
from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.hartigan import (
    LEAST_GAIN,
    Points,
    descend,
    distances,
    squared_distances,
)
from xr_regimes.numerics.fields.matrix import Dense, Matrix, as_tile, rows_within_budget
from xr_regimes.numerics.progress import progress_bar
from xr_regimes.numerics.threads import spans, stop_if_abandoned, thread_map

_FINALISTS = 5
_STARTS_PER_BATCH = 32
_SMALL_BYTES = 2**23
_SHORT_RECORD = 2000  # rows; up to here minima are many, and descents cheap
_ROUNDS_FOR_FINALISTS = 20  # needing more, the data have no structure for finalists to differ in
# Out of memory each round reads all the data, so from this round on it must earn its keep.
_FREE_ROUNDS = 3
_WORTH_A_PASS = 1e-4


class Partition(NamedTuple):
    """Labels, with each cluster's float64 sum of rows and its size."""

    labels: np.ndarray
    sums: np.ndarray
    counts: np.ndarray

    @property
    def explained(self) -> float:
        """The total sum of squares less the within-cluster one."""
        return float(np.einsum("kj,kj->k", self.sums, self.sums) @ (1 / self.counts))

    @property
    def centres(self) -> np.ndarray:
        return (self.sums / self.counts[:, None]).astype(np.float32)


class Clustering(NamedTuple):
    labels: np.ndarray
    squared: np.ndarray  # each row's squared distance to its own centre
    spread: np.ndarray  # standard deviation of the rows' dot products with each centre
    n_rounds: int
    n_astray: int  # rows nearer to another centre than to their own


class KMeans:
    """The work on a centred float32 matrix that all values of k share."""

    def __init__(self, matrix: Matrix, seed: int) -> None:
        self.matrix, self.seed = matrix, seed
        self.norms = matrix.run(ops.squared_norms(matrix))[0]
        self.scores = as_tile(eofs.sketch(matrix, self.norms, np.random.default_rng(seed)))

    def fit(self, k: int, n_init: int, max_iter: int, progress: bool | None) -> Clustering:
        """The best of ``n_init`` starts."""
        self._check_distinct(k)
        sketches = explore(self.scores, k, n_init, max_iter, self.seed, progress)
        if len(self.scores) <= _SHORT_RECORD and len(sketches) > 1:
            sketches = _with_relocations(self.scores, sketches, n_init, max_iter, self.seed)
        # Finalists that trail in the sketch by far more than it hides cannot catch up.
        hidden = abs(self.norms.sum() - _sum_of_squares(self.scores))
        sketches = [s for s in sketches if s.explained >= sketches[0].explained - hidden / 50]
        in_full = self.matrix.run(*(ops.group_sums(s.labels, k) for s in sketches))
        finalists = [
            (Partition(sketch.labels, sums, sketch.counts), sketch)
            for sketch, sums in zip(sketches, in_full, strict=True)
        ]
        finalists.sort(key=lambda finalist: -finalist[0].explained)
        best, top, gain, n_rounds = None, -np.inf, 0.0, 0
        for partition, sketch in finalists[: None if self.matrix.in_memory else 1]:
            before = partition.explained
            if best is not None and before + 2 * gain < top + 2e-5 * (self.norms.sum() - top):
                break
            margins = _margins(squared_distances(self.scores, sketch.centres), sketch)
            clustering = _converge(self.matrix, self.norms, partition, margins, max_iter)
            gain = max(gain, partition.explained - before)
            if partition.explained > top:
                best, top = clustering, partition.explained
            if (n_rounds := n_rounds + clustering.n_rounds) > _ROUNDS_FOR_FINALISTS:
                break
        assert best is not None
        return best

    def _check_distinct(self, k: int) -> None:
        distinct = np.unique(self.norms[: 100 * k]).size
        if distinct < k:
            # Distinct rows can share a norm, but not their distance to a random point.
            point = np.random.default_rng(0).standard_normal(self.matrix.shape[1])
            distinct = np.unique(self.matrix.run(ops.squared_norms(self.matrix, point))[0]).size
        if distinct < k:
            raise ValueError(
                f"k={k} is more than the {distinct} distinct snapshot{'s' * (distinct > 1)} in "
                "the data. Lower k, or pass a longer record."
            )


def explore(
    rows: np.ndarray, k: int, n_init: int, max_iter: int, seed: int, progress: bool | None = False
) -> list[Partition]:
    """The best few distinct minima that ``n_init`` starts reach, best first."""
    points = Points(rows)

    def start(index: int) -> Partition:
        labels = _seed_labels(points, k, np.random.default_rng([seed, index + 1]))
        partition = _descended(points, labels, k, max_iter)
        bar.update()
        return partition

    best: list[Partition] = []
    total = _sum_of_squares(points.rows)
    with progress_bar("k-means starts", n_init, progress) as bar:
        for batch in spans(n_init, _STARTS_PER_BATCH):
            indices = range(n_init)[batch]
            is_light = rows.size * k < 2**19  # threads would only queue for the GIL
            found = list(map(start, indices)) if is_light else thread_map(start, indices)
            best = _best_distinct(best + found, total)
    return best


def _with_relocations(
    rows: np.ndarray, best: list[Partition], n_tries: int, max_iter: int, seed: int
) -> list[Partition]:
    """The best minima, after tries at dissolving a cluster of the very best to found another."""
    points, total, rng = Points(rows), _sum_of_squares(rows), np.random.default_rng([seed, 0, 1])
    k = len(best[0].counts)
    for cluster in rng.integers(k, size=n_tries):
        squared = squared_distances(points.rows, best[0].centres)
        squared[:, cluster] = np.inf
        labels = squared.argmin(axis=1).astype(np.int32)
        labels[rng.integers(len(rows))] = cluster
        if _sizes(labels, k).all():
            best = _best_distinct([*best, _descended(points, labels, k, max_iter)], total)
    return best


def _descended(points: Points, labels: np.ndarray, k: int, max_iter: int) -> Partition:
    sums = ops.group_sums(labels, k).function(points.rows, labels)
    partition = Partition(labels, sums, _sizes(labels, k))
    descend(points, *partition, max_iter)
    return partition


def _sum_of_squares(points: np.ndarray) -> float:
    return float(np.einsum("ij,ij->i", points, points).sum(dtype=np.float64))


def _best_distinct(partitions: list[Partition], total: float) -> list[Partition]:
    kept: list[Partition] = []
    for partition in sorted(partitions, key=lambda partition: -partition.explained):
        if len(kept) < _FINALISTS and not any(
            _nearly_same(partition, other, total) for other in kept
        ):
            kept.append(partition)
    return kept


def _nearly_same(first: Partition, second: Partition, total: float) -> bool:
    """Whether each centre has a twin, so close that a swap would hardly change the inertia."""
    apart = squared_distances(as_tile(first.centres), second.centres).min(axis=1)
    return bool(apart @ first.counts <= 1e-4 * abs(total - first.explained))


def _sizes(labels: np.ndarray, k: int) -> np.ndarray:
    return np.bincount(labels, minlength=k).astype(np.float64)


def _seed_labels(points: Points, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: each seed is the best of a few, drawn by their squared distance."""
    trials = 4 * -(-(2 + int(np.log(k))) // 4)  # distances come four at a time
    seeds = [int(rng.integers(len(points.rows)))]
    labels = np.zeros(len(points.rows), np.int32)
    nearest = points.squared_distances_from(seeds)[0]
    for cluster in range(1, k):
        stop_if_abandoned()
        cumulative = np.cumsum(nearest, dtype=np.float64)
        if cumulative[-1] > 0:
            drawn = np.searchsorted(cumulative, rng.random(trials) * cumulative[-1], side="right")
        else:  # the sketch tells no more points apart
            drawn = np.setdiff1d(np.arange(k), seeds)[:1]
        options = np.minimum(points.squared_distances_from(drawn), nearest)
        choice = options.sum(axis=1).argmin()
        np.putmask(labels, options[choice] < nearest, cluster)
        nearest = options[choice]
        seeds.append(drawn[choice])
    labels[seeds] = np.arange(k)
    return labels


def _margins(squared: np.ndarray, partition: Partition) -> np.ndarray:
    """What each row's best move would cost; negative where it gains."""
    labels, _, counts = partition
    rows = np.arange(len(labels))
    leaving = np.where(counts > 1, counts / np.maximum(counts - 1, 1), 0)
    stay = squared[rows, labels] * leaving[labels]
    join = squared * (counts / (counts + 1))
    join[rows, labels] = np.inf
    return join.min(axis=1) - stay * (1 - 2 * LEAST_GAIN)


def _converge(
    matrix: Matrix,
    norms: np.ndarray,
    partition: Partition,
    margins: np.ndarray,
    max_iter: int,
) -> Clustering:
    """Descend among the rows near a boundary, check all rows in one pass, and repeat."""
    labels, sums, counts = partition
    n_rows, n_columns = matrix.shape
    capacity = rows_within_budget(matrix, max(16, n_rows // 12, _SMALL_BYTES // (4 * n_columns)))
    inertia = np.inf
    for iteration in range(max_iter + 1):
        active = _smallest(margins, capacity)
        # Out of memory, the rows that were doubtful last time ride along on this pass.
        extra = [] if matrix.in_memory else [ops.take(active, n_rows)]
        squared, *taken = matrix.run(distances(partition.centres), *extra)
        own = squared[np.arange(n_rows), labels].astype(np.float64)
        n_astray = int(np.count_nonzero(own > squared.min(axis=1) * (1 + 2 * LEAST_GAIN)))
        gain, inertia = inertia - own.sum(), own.sum()
        is_stalled = iteration >= _FREE_ROUNDS and gain < _WORTH_A_PASS * inertia
        is_enough = not matrix.in_memory and iteration > 0 and (is_stalled or not n_astray)
        margins = _margins(squared, partition)
        movers = np.flatnonzero(margins < 0)
        if not movers.size or is_enough or iteration == max_iter:
            break
        if n_astray > capacity and _sizes(nearest := squared.argmin(axis=1), len(counts)).all():
            labels[:], counts[:] = nearest, _sizes(nearest, len(counts))
            sums[:] = matrix.run(ops.group_sums(labels, len(counts)))[0]
            margins = np.abs(margins)
            continue
        if isinstance(matrix, Dense):
            active = _smallest(margins, capacity)
            taken = [matrix.values if capacity == n_rows else matrix.values[active]]
        moved = labels[active]
        sweeps = descend(Points(taken[0]), moved, sums, counts, max_iter)
        labels[active] = moved
        if sweeps == 0 and np.isin(movers, active).all():  # they were ties, to rounding
            break
    spread = (norms[:, None] - squared).std(axis=0) / 2
    return Clustering(labels, own, spread, iteration, n_astray)


def _smallest(values: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argpartition(values, count - 1)[:count])
