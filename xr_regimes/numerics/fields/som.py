"""Self-organising maps: the grid, the space to train in, and the map's quality."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from minisom import MiniSom

from xr_regimes.numerics.fields import eofs, kohonen
from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.hartigan import distances, squared_distances
from xr_regimes.numerics.fields.matrix import Dense, Matrix, as_tile

_MEMORIES_IN_FULL = 20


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
    rng, grid, n_rows = np.random.default_rng(seed), grid_distances(settings), matrix.shape[0]
    drawn = chronology[rng.choice(n_rows, len(grid), replace=len(grid) > n_rows)]
    is_shuffled = settings.order == "shuffled"
    next_order = (lambda: rng.permutation(chronology)) if is_shuffled else (lambda: chronology)
    rates = settings.learning_rate, settings.sigma
    schedule = kohonen.Schedule(grid, next_order, settings.epochs, *rates, is_shuffled)
    early = range(_epochs_in_sketch(matrix, settings, init is not None))
    codebook, rank = init, None
    if early:
        points = _sketch(matrix, np.random.default_rng([seed, 1]))
        first = points[drawn] if init is None else _in_sketch(matrix, points, init)
        trained = kohonen.train(points, first, schedule, early, progress)
        codebook = _in_full_space(matrix, points, trained, grid, settings.sigma / 3)
        rank = None if matrix.in_memory else points.shape[1]
    if isinstance(matrix, Dense) and (late := range(len(early), settings.epochs)):
        first = matrix.values[drawn] if codebook is None else codebook
        codebook = kohonen.train(matrix.values, first, schedule, late, progress)
    assert codebook is not None
    squared = matrix.run(distances(codebook))[0]
    labels = squared.argmin(axis=1).astype(np.int32)
    quantization_error = np.sqrt(squared[np.arange(n_rows), labels]).mean()
    squared[np.arange(n_rows), labels] = np.inf
    # MiniSom counts diagonal units as neighbours on a rectangular grid.
    torn = grid[labels, squared.argmin(axis=1)] > (2 if settings.topology == "rectangular" else 1)
    return Map(labels, codebook, float(quantization_error), float(torn.mean()), rank)


def _epochs_in_sketch(matrix: Matrix, settings: Settings, has_init: bool) -> int:
    """How many of the first epochs run on a few coordinates per snapshot."""
    n_rows, n_columns = matrix.shape
    if not matrix.in_memory:
        return settings.epochs
    if has_init or settings.order == "time":  # the user may compare with MiniSom's very weights
        return 0
    # Weights that start at snapshots never leave the snapshots' span, so nothing is lost there.
    if eofs.is_short_and_wide(matrix):
        return settings.epochs
    # The rule forgets: early epochs only order the map, and the last ones set its weights.
    memory = 3 * settings.shape[0] * settings.shape[1] / settings.learning_rate
    early = settings.epochs - 1 - math.ceil(_MEMORIES_IN_FULL * memory / n_rows)
    return early if n_columns > 2 * eofs.SKETCH_RANK and early >= 10 else 0


def _sketch(matrix: Matrix, rng: np.random.Generator) -> np.ndarray:
    if eofs.is_short_and_wide(matrix):
        return eofs.exact_scores(matrix)
    return eofs.sketch(matrix, matrix.run(ops.squared_norms(matrix))[0], rng)


def _in_sketch(matrix: Matrix, points: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """The coordinates whose dot products with ``points`` best repeat the codebook's with rows."""
    return _solve(points, points.T @ matrix.run(ops.products(codebook))[0]).T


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
