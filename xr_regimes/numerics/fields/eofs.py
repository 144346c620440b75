"""Few coordinates for many cells: quick sketches, and the leading EOFs. Matrices are centred."""

from __future__ import annotations

import numpy as np

from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.matrix import Dense, Matrix, dot_products, rows_within_budget
from xr_regimes.numerics.threads import spans

SKETCH_RANK = 64

_SAMPLE_ROWS = 1536
_EXACT_SIDE = 1024  # an eigendecomposition of this size takes a fraction of a second
_NEGLIGIBLE = 1e-12
_FLOAT32_NOISE = 1e-7


def sketch(
    matrix: Matrix, norms: np.ndarray, rng: np.random.Generator, rank: int = SKETCH_RANK
) -> np.ndarray:
    """float32 coordinates of the rows in a subspace close to that of the leading EOFs."""
    n_rows, n_columns = matrix.shape
    if isinstance(matrix, Dense) and n_columns <= 2 * rank:
        return matrix.values
    if is_short_and_wide(matrix):
        return np.ascontiguousarray(exact_scores(matrix)[:, : 2 * rank])
    rank = min(rank, max(16, matrix.budget // (2 * n_rows)))
    sample = matrix
    if not matrix.in_memory or n_rows > 3 * _SAMPLE_ROWS:
        # Energetic rows are likelier: a rare, strong event can be a cluster of its own.
        priority = rng.exponential(size=n_rows) / (norms + norms.mean() + 1e-300)
        rows = np.argsort(priority)[: rows_within_budget(matrix, _SAMPLE_ROWS)]
        sample = Dense(matrix.run(ops.take(rows, n_rows))[0])
    return matrix.run(ops.products(_dominant_subspace(sample, rank, 1, rng)))[0]


def is_short_and_wide(matrix: Matrix) -> bool:
    """Whether the rows' own span is far smaller than the columns', and quick to find."""
    n_rows, n_columns = matrix.shape
    return matrix.in_memory and n_rows <= _EXACT_SIDE and n_columns >= n_rows * max(8, n_rows // 32)


def exact_scores(matrix: Matrix) -> np.ndarray:
    """Principal components that keep every distance between rows, from their dot products."""
    dots = np.empty((matrix.shape[0],) * 2)
    for first, second, products in matrix.pairs(_unchanged, (), np.float32):
        dots[first, second], dots[second, first] = products, products.T
    variances, vectors = _eigen(dots, _FLOAT32_NOISE)
    return np.ascontiguousarray(vectors * np.sqrt(variances), np.float32)


def _unchanged(products: np.ndarray, *_: object) -> np.ndarray:
    return products


def leading_eofs(
    matrix: Matrix, wanted: int | float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Scores and orthonormal EOFs: a count of them, or enough for a fraction of the variance."""
    total = 0.0 if isinstance(wanted, int) else matrix.run(ops.squared_norms(matrix))[0].sum()
    count = wanted if isinstance(wanted, int) else 16
    while True:
        basis, is_complete = _basis_holding(matrix, count, total > 0, rng)
        scores = matrix.run(ops.products(basis))[0]
        variances, rotation = _eigen(gram(scores.T), _NEGLIGIBLE)
        needed = count if total == 0 else 1 + np.searchsorted(variances.cumsum(), wanted * total)
        if needed <= count or is_complete:
            break
        count *= 3
    rotation = rotation[:, :needed].astype(basis.dtype)
    eofs = rotation.T @ basis
    signs = np.sign(eofs[np.arange(len(eofs)), np.abs(eofs).argmax(axis=1)])
    return scores @ (rotation * signs), eofs * signs[:, None]


def _basis_holding(
    matrix: Matrix, count: int, may_need_more: bool, rng: np.random.Generator
) -> tuple[np.ndarray, bool]:
    """Orthonormal rows that span the first ``count`` EOFs, and whether they span all."""
    rank, side = count + max(16, count // 2), min(matrix.shape)
    if not isinstance(matrix, Dense):
        if rank * 4 * max(matrix.shape) > max(4 * matrix.budget, 2**28):
            raise MemoryError(
                f"{count} EOFs of {matrix.shape[0]} snapshots by {matrix.shape[1]} cells do not "
                "fit in memory. Lower n_eofs, or leave it out."
            )
        return _dominant_subspace(matrix, rank, 2, rng), rank >= side
    # Rough times for each line of the long side: all products and their eigenvectors, or iterating.
    exact, iterated = side**2 * (1 + 24 * side / max(matrix.shape)), 30 * rank * (side + 430)
    if rank < side // 8 and iterated < exact and not is_short_and_wide(matrix):
        return _dominant_subspace(matrix, rank, 7, rng), False
    kept = side if may_need_more and not is_short_and_wide(matrix) else rank
    if matrix.shape[1] == side:
        # The matrix's own precision will do: the caller resolves these vectors again in float64.
        vectors = _eigen(gram(matrix.values.T, matrix.values.dtype.type), _NEGLIGIBLE)[1][:, :kept]
        return np.ascontiguousarray(vectors.T, matrix.values.dtype), kept >= side
    directions = orthonormal(exact_scores(matrix)[:, :kept].T).T
    return orthonormal(matrix.run(ops.combinations(directions))[0]), kept >= side


def _dominant_subspace(
    matrix: Matrix, rank: int, iterations: int, rng: np.random.Generator
) -> np.ndarray:
    """Subspace iteration from random mixtures of rows, so the columns' order plays no part."""
    mixture = rng.standard_normal((matrix.shape[0], min(rank, *matrix.shape)), np.float32)
    basis = orthonormal(matrix.run(ops.combinations(mixture))[0])
    for _ in range(iterations):
        mixture = orthonormal(matrix.run(ops.products(basis))[0].T).T
        basis = orthonormal(matrix.run(ops.combinations(mixture))[0])
    return basis


def orthonormal(rows: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the rows' span. Far quicker than QR when the rows are long."""
    products = gram(rows)
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    variances, vectors = _eigen(products / np.outer(lengths, lengths), 1e-10)
    whiten = (vectors / np.sqrt(np.maximum(variances, 1e-300))).T / lengths
    out = np.empty((len(whiten), rows.shape[1]), rows.dtype)
    for columns in _panels(rows):
        out[:, columns] = whiten @ rows[:, columns].astype(np.float64)
    return out


def gram(rows: np.ndarray, dtype: type = np.float64) -> np.ndarray:
    """The rows' dot products, from panels multiplied in ``dtype`` and added in float64."""
    total = np.zeros((len(rows),) * 2)
    for columns in _panels(rows):
        panel = rows[:, columns]
        total += dot_products(panel, panel, dtype)
    return total


def _panels(rows: np.ndarray) -> list[slice]:
    return spans(rows.shape[1], max(1024, 2**19 // len(rows)))


def _eigen(symmetric: np.ndarray, floor: float) -> tuple[np.ndarray, np.ndarray]:
    """Falling eigenvalues above ``floor`` times the largest (at least one), with their vectors."""
    values, vectors = np.linalg.eigh(symmetric)
    count = max(1, np.count_nonzero(values > floor * values[-1]))
    return np.maximum(values[::-1][:count], 0), vectors[:, ::-1][:, :count]
