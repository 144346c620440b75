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
from xr_regimes.numerics.fields.overlap import group_sizes
from xr_regimes.numerics.fields.starts import Partition, explore, sum_of_squares

_SMALL_BYTES = 2**23
_ROUNDS_FOR_FINALISTS = 20  # needing more, the data have no structure for finalists to differ in
# Out of memory each round reads all the data, so from this round on it must earn its keep.
_FREE_ROUNDS = 3
_WORTH_A_PASS = 1e-4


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
        sketches = explore(self.scores, k, n_init, max_iter, self.seed, progress, relocate=True)
        # Finalists that trail in the sketch by far more than it hides cannot catch up.
        hidden = abs(self.norms.sum() - sum_of_squares(self.scores))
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
    (n_rows, n_columns), k = matrix.shape, len(counts)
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
        if n_astray > capacity and group_sizes(nearest := squared.argmin(axis=1), k).all():
            labels[:], counts[:] = nearest, group_sizes(nearest, k)
            sums[:] = matrix.run(ops.group_sums(labels, k))[0]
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
