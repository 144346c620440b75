"""Self-organising maps: the grid, the space to train in, and the map's quality."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from minisom import MiniSom

from xr_regimes.numerics.fields import eofs, kohonen
from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.hartigan import distances, squared_distances
from xr_regimes.numerics.fields.matrix import Dense, Matrix, as_tile


class Settings(NamedTuple):
    shape: tuple[int, int]
    topology: str
    epochs: int
    learning_rate: float
    sigma: float
    order: str


class Map(NamedTuple):
    labels: np.ndarray
    codebook: np.ndarray
    quantization_error: float
    topographic_error: float
    sketch_rank: int | None  # set if training saw only this many coordinates


def empty_minisom(
    settings: Settings, n_features: int, seed: int = 0, distance: str | Callable = "euclidean"
) -> MiniSom:
    """An untrained MiniSom with these settings."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Warning: sigma might be too high")
        return MiniSom(
            *settings.shape,
            n_features,
            sigma=settings.sigma,
            learning_rate=settings.learning_rate,
            topology=settings.topology,
            activation_distance=distance,
            random_seed=seed % 2**32,
        )


def grid_distances(settings: Settings) -> np.ndarray:
    """Squared distances between the units, in flat order."""
    x, y = (axis.ravel() for axis in empty_minisom(settings, 1).get_euclidean_coordinates())
    return np.rint((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2).astype(np.int32)


def fit_som(
    matrix: Matrix,
    settings: Settings,
    chronology: np.ndarray,
    init: np.ndarray | None,
    seed: int,
    progress: bool | None,
) -> Map:
    """Train a map on a centred matrix, whose rows run from oldest to newest in ``chronology``."""
    rng = np.random.default_rng(seed)
    grid = grid_distances(settings)
    n_rows = matrix.shape[0]
    drawn = chronology[rng.choice(n_rows, len(grid), replace=len(grid) > n_rows)]
    points = _training_points(matrix, init, np.random.default_rng([seed, 1]))
    is_reduced = not (isinstance(matrix, Dense) and points is matrix.values)
    if init is not None and is_reduced:
        init = _solve(points, points.T @ matrix.run(ops.products(init))[0]).T
    is_shuffled = settings.order == "shuffled"
    codebook = kohonen.train(
        points,
        points[drawn] if init is None else init,
        grid,
        (lambda: rng.permutation(chronology)) if is_shuffled else (lambda: chronology),
        epochs=settings.epochs,
        learning_rate=settings.learning_rate,
        sigma=settings.sigma,
        average=is_shuffled,
        progress=progress,
    )
    if is_reduced:
        codebook = _in_full_space(matrix, points, codebook, grid, settings.sigma / 3)
    squared = matrix.run(distances(codebook))[0]
    labels = squared.argmin(axis=1).astype(np.int32)
    quantization_error = np.sqrt(squared[np.arange(n_rows), labels]).mean()
    squared[np.arange(n_rows), labels] = np.inf
    # MiniSom counts diagonal units as neighbours on a rectangular grid.
    torn = grid[labels, squared.argmin(axis=1)] > (2 if settings.topology == "rectangular" else 1)
    rank = None if matrix.in_memory else points.shape[1]
    return Map(labels, codebook, float(quantization_error), float(torn.mean()), rank)


def _training_points(
    matrix: Matrix, init: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    if not isinstance(matrix, Dense):
        return eofs.sketch(matrix, matrix.run(ops.squared_norms(matrix))[0], rng)
    # Weights that start at snapshots never leave the snapshots' span, so nothing is lost there.
    if init is None and eofs.is_short_and_wide(matrix):
        return eofs.exact_scores(matrix)
    return matrix.values


def _in_full_space(
    matrix: Matrix, points: np.ndarray, codebook: np.ndarray, grid: np.ndarray, sigma: float
) -> np.ndarray:
    """Mixtures of rows that equal the codebook in the coordinates of ``points``.

    In all other directions they are the neighbourhood means that training tends to.
    """
    winners = squared_distances(as_tile(points), codebook.astype(np.float32)).argmin(axis=1)
    pull = np.exp(-0.5 * grid / sigma**2)
    pull /= np.maximum(np.bincount(winners, minlength=len(grid)) @ pull, 1e-300)
    mixture = np.minimum(pull, 1).astype(np.float32)[winners]
    mixture += points @ _solve(points, codebook.T - points.T @ mixture).astype(np.float32)
    return matrix.run(ops.combinations(mixture))[0].astype(np.float64)


def _solve(points: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.linalg.pinv(eofs.gram(points.T), rcond=1e-10, hermitian=True) @ right
