"""Interpolation from scattered centres to a grid on the sphere.

The grid is cut into blocks and then tiles. Each keeps only the centres that can matter to it, so
that a cell looks at about a dozen, and every loop over a tile's cells is vectorised.
"""

from __future__ import annotations

import itertools

import numpy as np

from xr_regimes.numerics.compiled import inlined, kernel
from xr_regimes.numerics.sphere import chord_of, unit_vectors
from xr_regimes.numerics.threads import spans, thread_map

_RANKS = 7  # six centres have weight, and the seventh sets where weights end
_BLOCK = 128
_ROWS, _COLUMNS = 8, 16
_TILE = _ROWS * _COLUMNS
_FAR = 1e30
# Rows of the work array, after the _RANKS least distances.
_DISTANCE, _MARGIN, _WEIGHT, _SUMS = range(_RANKS, _RANKS + 4)


def interpolate(
    centers: np.ndarray, reach: np.ndarray, values: np.ndarray, lon: np.ndarray, lat: np.ndarray
) -> np.ndarray:
    """``values`` (variable, centre) on a grid, NaN beyond ``reach`` km of every centre.

    ``lon`` and ``lat`` are two-dimensional, and broadcast against each other. Weights are
    ``(1 / d - 1 / D)²`` over the six nearest centres, where ``D`` is the distance to the seventh.
    The surface is continuous, passes through the values and stays within their range. It is NaN
    where centres without a value have most of the weight.
    """
    balls = np.ascontiguousarray([*centers.T, chord_of(reach) + 1e-12])
    # Weights are summed like values: once for each pattern of missing values.
    known = np.isfinite(values)
    patterns = {row.tobytes(): row for row in [np.ones(len(centers), bool), *known]}
    totals = np.array([len(values) + list(patterns).index(row.tobytes()) for row in known])
    terms = np.column_stack([*np.where(known, values, 0.0), *patterns.values()])
    height, width = np.broadcast_shapes(lon.shape, lat.shape)
    result = np.empty((len(values), height, width))

    def fill(block: tuple[slice, slice]) -> None:
        points = unit_vectors(_part(lon, block), _part(lat, block)).transpose(2, 0, 1).copy()
        near, ranks = np.arange(len(centers)), np.empty(_RANKS)
        count = _narrow(points.reshape(3, -1), balls, near, ranks)
        result[:, *block] = np.nan
        if not count:
            return
        work, tile = np.empty((_SUMS + terms.shape[1], _TILE)), np.empty((3, _TILE))
        corner = block[0].start, block[1].start
        _fill_block(points, balls, near[:count], terms, totals, ranks, tile, work, result, *corner)

    thread_map(fill, itertools.product(spans(height, _BLOCK), spans(width, _BLOCK)))
    return result


def _part(array: np.ndarray, block: tuple[slice, slice]) -> np.ndarray:
    rows, columns = (
        cut if n > 1 else slice(None) for cut, n in zip(block, array.shape, strict=True)
    )
    return array[rows, columns]


@inlined
def _squared(cells: np.ndarray, cell: int, x: float, y: float, z: float) -> float:
    dx, dy, dz = cells[0, cell] - x, cells[1, cell] - y, cells[2, cell] - z
    return dx * dx + dy * dy + dz * dz


@kernel
def _narrow(cells: np.ndarray, balls: np.ndarray, near: np.ndarray, ranks: np.ndarray) -> int:
    """Move to the front of ``near`` the centres that can matter to these cells.

    Returns how many they are, or 0 if no cell can be in reach.
    """
    x = y = z = placed = radius = 0.0
    for cell in range(cells.shape[1]):
        if cells[0, cell] == cells[0, cell]:  # curvilinear grids have NaN places
            x, y, z, placed = x + cells[0, cell], y + cells[1, cell], z + cells[2, cell], placed + 1
    x, y, z = x / placed, y / placed, z / placed
    for cell in range(cells.shape[1]):
        squared = _squared(cells, cell, x, y, z)
        radius = squared if squared > radius else radius
    radius, count, in_reach = np.sqrt(radius) + 1e-12, 0, False
    for rank in range(_RANKS):
        ranks[rank] = _FAR
    for c in near:
        squared = _squared(balls, c, x, y, z)
        if squared < ranks[-1]:
            for rank in range(_RANKS):
                ranks[rank], squared = min(ranks[rank], squared), max(ranks[rank], squared)
    farthest = np.sqrt(ranks[-1]) + 2 * radius
    for place in range(len(near)):
        c = near[place]
        distance = np.sqrt(_squared(balls, c, x, y, z))
        if distance <= max(farthest, balls[3, c] + radius):
            in_reach |= distance <= balls[3, c] + radius
            near[place], near[count] = near[count], c
            count += 1
    return count if in_reach else 0


@kernel
def _fill_block(
    points: np.ndarray,
    balls: np.ndarray,
    near: np.ndarray,
    terms: np.ndarray,
    totals: np.ndarray,
    ranks: np.ndarray,
    tile: np.ndarray,
    work: np.ndarray,
    result: np.ndarray,
    top: int,
    left: int,
) -> None:
    """Write the block of ``result`` whose cells lie at ``points``."""
    _, height, width = points.shape
    for row in range(0, height, _ROWS):
        for column in range(0, width, _COLUMNS):
            for cell in range(_TILE):  # tiles at the edge repeat its cells
                i = min(row + cell // _COLUMNS, height - 1)
                j = min(column + cell % _COLUMNS, width - 1)
                for axis in range(3):
                    tile[axis, cell] = points[axis, i, j]
            count = _narrow(tile, balls, near, ranks)
            if not count:
                continue
            _rank_distances(tile, balls, near[:count], work)
            _sum_terms(tile, balls, near[:count], terms, work)
            _divide(work, len(result))
            for variable in range(len(result)):
                sums, scales = work[_SUMS + variable], work[_SUMS + totals[variable]]
                for i in range(min(_ROWS, height - row)):
                    line = result[variable, top + row + i, left + column :]
                    for j in range(min(_COLUMNS, width - column)):
                        line[j] = sums[i * _COLUMNS + j] * scales[i * _COLUMNS + j]


@inlined
def _rank_distances(
    tile: np.ndarray, balls: np.ndarray, near: np.ndarray, work: np.ndarray
) -> None:
    """Each cell's least squared distances, and its margin: at most 0 if a centre reaches it."""
    for line in range(len(work)):
        for cell in range(_TILE):
            work[line, cell] = _FAR if line < _SUMS else 0.0
    for c in near:
        x, y, z, reach = balls[0, c], balls[1, c], balls[2, c], balls[3, c]
        for cell in range(_TILE):
            work[_DISTANCE, cell] = _squared(tile, cell, x, y, z)
        for cell in range(_TILE):
            passed = work[_DISTANCE, cell]
            work[_MARGIN, cell] = min(work[_MARGIN, cell], passed - reach * reach)
            for rank in range(_RANKS):
                held = work[rank, cell]
                work[rank, cell], passed = min(held, passed), max(held, passed)


@inlined
def _sum_terms(
    tile: np.ndarray, balls: np.ndarray, near: np.ndarray, terms: np.ndarray, work: np.ndarray
) -> None:
    """Add up the centres' ``terms``, weighted for each cell."""
    for cell in range(_TILE):  # a little beyond the seventh, since all may be equally far
        work[_DISTANCE, cell] = (1 - 1e-9) / np.sqrt(work[_RANKS - 1, cell] + 1e-30)
    for c in near:
        x, y, z, used = balls[0, c], balls[1, c], balls[2, c], 0
        for cell in range(_TILE):
            excess = 1 / np.sqrt(_squared(tile, cell, x, y, z) + 1e-30) - work[_DISTANCE, cell]
            work[_WEIGHT, cell] = excess * excess if excess > 0 else 0.0
            used += excess > 0
        for term in range(terms.shape[1] if used else 0):
            value = terms[c, term]
            for cell in range(_TILE):
                work[_SUMS + term, cell] += work[_WEIGHT, cell] * value


@inlined
def _divide(work: np.ndarray, n_variables: int) -> None:
    """Turn the sums of weights into their reciprocals, or NaN where the cell gets no value."""
    everyone = _SUMS + n_variables
    for line in range(len(work) - 1, everyone - 1, -1):
        for cell in range(_TILE):
            valid = (work[_MARGIN, cell] <= 0) & (2 * work[line, cell] >= work[everyone, cell])
            work[line, cell] = 1 / work[line, cell] if valid else np.nan
