"""Filling gaps from the EOFs of the values around them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.fields import eofs
from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.matrix import Matrix, Operation, rows_within_budget
from xr_regimes.numerics.threads import spans

_MOST_EOFS = 32
_TRAINING_ROWS = 2000
_ROUNDS_PER_RANK = 6
_LADDER_CELLS = 2000


class _Model(NamedTuple):
    """Snapshots as ``mean + scores @ patterns``: scores of variance 1, plus ``noise``."""

    mean: np.ndarray
    patterns: np.ndarray
    noise: float


def fill_gaps(matrix: Matrix, survey: ops.Survey, has_data: np.ndarray) -> Matrix:
    """The matrix with every gap filled, except in columns and rows that have no value at all."""
    rng = np.random.default_rng(0)  # the same data always get the same fill
    rows = rng.permutation(np.flatnonzero(has_data))[: rows_within_budget(matrix, _TRAINING_ROWS)]
    n_rows, n_sea = matrix.shape[0], int(np.count_nonzero(survey.n_valid))
    rank = min(_MOST_EOFS, rows.size // 3, n_sea // 3, math.isqrt(matrix.budget // (4 * n_rows)))
    model = _learn(matrix.run(ops.take(rows, n_rows))[0], survey, max(rank, 1), rng)
    per_column = (model.mean, model.patterns / model.noise)
    equations = matrix.run(
        Operation(_normal_equations, (), per_column, across=np.add, uses_blas=True)
    )[0]
    # The identity is the prior: a mostly hidden snapshot is drawn to the mean, and cannot blow up.
    scores = np.linalg.solve(
        equations[..., :-1] + np.eye(len(model.patterns)), equations[..., -1:] / model.noise
    )[..., 0]
    scores[~has_data] = np.nan
    per_column = (model.mean, model.patterns)
    return matrix.transformed(Operation(_filled, (scores,), per_column, uses_blas=True))


def _learn(sample: np.ndarray, survey: ops.Survey, rank: int, rng: np.random.Generator) -> _Model:
    """Alternate EOFs and reconstruction, adding EOFs in turn so that the leading ones settle."""
    spread = np.sqrt(survey.variance.mean()) or 1.0
    is_gap = np.isnan(sample)
    filled = np.subtract(sample, survey.mean, out=np.empty(sample.shape, np.float32))
    filled *= np.float32(1 / spread)
    filled[is_gap] = 0
    # A few thousand cells are enough to find the scores, whatever the size of the grid.
    sea = np.argsort(survey.mean + survey.variance)
    sea = sea[survey.n_valid[sea] > 0]
    few = sea[:: -(-sea.size // _LADDER_CELLS)] if sea.size > _LADDER_CELLS else slice(None)
    some, some_gaps = filled[:, few].copy(), is_gap[:, few].copy()
    scores, offset = np.zeros((len(sample), 0), np.float32), np.zeros(sample.shape[1])
    for count in sorted({min(2**power, rank) for power in range(rank.bit_length() + 1)}):
        fresh = rng.standard_normal((len(sample), count - scores.shape[1]), np.float32)
        scores, basis, drift = _alternate(some, some_gaps, np.hstack([scores, fresh]))
        offset[few] += drift
    filled[:, few] = some
    if some.shape != filled.shape:
        scores, basis, drift = _alternate(filled, is_gap, scores)
        offset += drift
    residual = np.square(filled - scores @ basis).sum(dtype=float) / np.count_nonzero(~is_gap)
    variances, rotation = np.linalg.eigh(eofs.gram(scores.T) / len(sample))
    patterns = (rotation * np.sqrt(np.maximum(variances, 0))).T @ basis
    # What the EOFs miss is smooth too, so many cells count as one measurement.
    cells_per_measurement = max(1, np.count_nonzero(survey.n_valid) / (16 * rank))
    noise = math.sqrt(max(residual, 1e-6) * cells_per_measurement)
    mean = np.where(survey.n_valid > 0, survey.mean + spread * offset, np.nan)
    return _Model(mean, patterns * spread, noise * spread)


def _alternate(
    filled: np.ndarray, is_gap: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Refill and recentre in place. Returns the scores, their EOFs and the mean removed."""
    offset = np.zeros(filled.shape[1])
    for _ in range(_ROUNDS_PER_RANK):
        drift = filled.mean(axis=0)
        filled -= drift
        offset += drift
        basis = eofs.orthonormal(scores.T @ filled)
        scores = filled @ basis.T
        np.copyto(filled, scores @ basis, where=is_gap)
    return scores, basis, offset


def _normal_equations(tile: np.ndarray, mean: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Each row's least-squares system over the cells it has, with the right-hand side last."""
    rank = len(patterns)
    upper = np.triu_indices(rank)
    triangle, equations = (
        np.zeros((len(tile), len(upper[0]))),
        np.zeros((len(tile), rank, rank + 1)),
    )
    for columns in spans(tile.shape[1], 512):
        anomalies, part = tile[:, columns] - mean[columns], patterns[:, columns]
        is_gap = np.isnan(anomalies)
        anomalies[is_gap] = 0
        triangle += (~is_gap).astype(float) @ (part[upper[0]] * part[upper[1]]).T
        equations[..., -1] += anomalies @ part.T
    equations[:, upper[0], upper[1]] = equations[:, upper[1], upper[0]] = triangle
    return equations


def _filled(
    tile: np.ndarray, scores: np.ndarray, mean: np.ndarray, patterns: np.ndarray
) -> np.ndarray:
    out = tile.copy()
    for rows in spans(len(tile), 2**20 // tile.shape[1]):
        np.copyto(out[rows], mean + scores[rows] @ patterns, where=np.isnan(tile[rows]))
    return out
