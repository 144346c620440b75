"""Random relatives of a record, and the measures that compare them with it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from xr_regimes.numerics.fields.overlap import jaccard_matrix


def random_phases(
    series: np.ndarray, runs: Sequence[slice], rng: np.random.Generator
) -> np.ndarray:
    """Columns with the same spectra and cross-spectra, within each run of rows.

    All columns share one random phase per frequency.
    """
    out = np.empty(series.shape, np.float32)
    for run in runs:
        length = run.stop - run.start
        turn = np.exp(2j * np.pi * rng.random(length // 2 + 1)).astype(np.complex64)
        turn[0] = 1
        if length % 2 == 0:
            turn[-1] = rng.choice([-1, 1])
        out[run] = np.fft.irfft(np.fft.rfft(series[run], axis=0) * turn[:, None], length, axis=0)
    return out


def pooled_skewness(departures: np.ndarray) -> float:
    """The columns' mean skewness, each counting by the cube of its spread."""
    squares = np.square(departures)
    third = (squares * departures).mean(axis=0, dtype=np.float64).sum()
    return float(third / max((squares.mean(axis=0, dtype=np.float64) ** 1.5).sum(), 1e-300))


def block_length(labels: np.ndarray) -> int:
    """Steps in a block: a few mean spells, so that blocks are nearly independent."""
    mean_spell = labels.size / (1 + np.count_nonzero(np.diff(labels)))
    return max(1, round(min(max(3 * mean_spell, labels.size ** (1 / 3)), labels.size / 10)))


def draw_blocks(n_rows: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """``n_rows`` rows, in blocks that start anywhere and wrap around the end."""
    starts = rng.integers(n_rows, size=-(-n_rows // length))
    return (starts[:, None] + np.arange(length)).ravel()[:n_rows] % n_rows


def best_overlaps(original: np.ndarray, refitted: np.ndarray, n_groups: int) -> np.ndarray:
    """Each original group's highest Jaccard index; NaN for a group with no member here."""
    best = jaccard_matrix(original, refitted, n_groups, max(refitted.max(), 0) + 1).max(axis=1)
    return np.where(np.isin(np.arange(n_groups), original), best, np.nan)


def classifiability(partitions: Sequence[np.ndarray]) -> float:
    """Over ordered pairs of sets of centroids, the mean cosine of the worst-matched centroid."""
    units = [c / np.maximum(np.linalg.norm(c, axis=1, keepdims=True), 1e-300) for c in partitions]
    worst = [(a @ b.T).max(axis=1).min() for a in units for b in units if a is not b]
    return float(min(np.mean(worst), 1))
