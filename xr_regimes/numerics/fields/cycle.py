"""Fitting each cell's annual cycle by least squares, and removing it.

A fit needs only sums over snapshots, which may be taken tile by tile and added. Time is in years,
so that its fraction is the phase of the cycle.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xr_regimes.numerics.compiled import vector_kernel
from xr_regimes.numerics.fields.matrix import as_tile
from xr_regimes.numerics.threads import spans, thread_map

# Combinations of harmonics that vary less than this over the record are left out of the fit.
_LEAST_AMPLITUDE = 1e-4
# A cycle is not carried to dates where its error would be this many times the usual.
_MOST_AMPLIFICATION = 10
_ROUNDING = 1e-10
_BLOCK_BYTES = 2**22
_COLUMNS_IN_CACHE = 512


class Rows(NamedTuple):
    """Per snapshot, the functions that are fitted, and the weight of each knot of the spread."""

    functions: np.ndarray
    hats: np.ndarray


class Basis:
    """A constant, then harmonics and a trend, made orthonormal over the times that are fitted."""

    def __init__(self, years: np.ndarray, harmonics: int, detrend: bool, n_knots: int = 0) -> None:
        self.harmonics, self.detrend, self.n_knots = harmonics, detrend, n_knots
        self.middle, self.duration = years.mean(), np.ptp(years) or 1.0
        plain = self._plain(years)
        self.mean = plain.mean(axis=0)
        plain -= self.mean
        variances, directions = np.linalg.eigh(plain.T @ plain / years.size)
        kept = variances > _LEAST_AMPLITUDE**2
        self.rotation = directions[:, kept] / np.sqrt(variances[kept])
        self.size = 1 + np.count_nonzero(kept)

    def _plain(self, years: np.ndarray) -> np.ndarray:
        angles = 2 * np.pi * (years % 1)[:, None] * np.arange(1, self.harmonics + 1)
        trend = [(years - self.middle) / self.duration] * self.detrend
        return np.column_stack([np.cos(angles), np.sin(angles), *trend])

    def rows(self, years: np.ndarray) -> Rows:
        """The basis at these times."""
        varying = (self._plain(years) - self.mean) @ self.rotation
        # With 12 or 24 knots, the middle of every month is on one.
        position = (years - 1 / 24) % 1 * self.n_knots
        hats = np.zeros((years.size, self.n_knots))
        if self.n_knots:
            snapshots, before = np.arange(years.size), position.astype(int)
            hats[snapshots, before % self.n_knots] = 1 - position % 1
            hats[snapshots, (before + 1) % self.n_knots] += position % 1
        return Rows(np.column_stack([np.ones(years.size), varying]), hats)


def out_of_season(fitted_years: np.ndarray, years: np.ndarray, harmonics: int) -> np.ndarray:
    """Which of ``years`` fall too far from the seasons fitted for the cycle to be known."""
    basis = Basis(fitted_years, harmonics, detrend=False)
    return (basis.rows(years).functions ** 2).mean(axis=1) > _MOST_AMPLIFICATION**2


@dataclass(frozen=True)
class Sums:
    """Weighted sums of each column's values, and totals of the weights that went into them.

    Complete columns share one row of totals and land needs none, so only gappy ones keep theirs.
    """

    weighted: np.ndarray
    n_valid: np.ndarray
    n_rows: int
    shared_totals: np.ndarray
    gappy_totals: np.ndarray

    def totals(self, columns: np.ndarray) -> np.ndarray:
        """One row for each of the columns, which are chosen by a mask."""
        gappy = _is_gappy(self.n_valid, self.n_rows)
        totals = (self.n_valid[columns, None] > 0) * self.shared_totals
        totals[gappy[columns]] = self.gappy_totals[columns[gappy]]
        return totals

    def __add__(self, other: Sums) -> Sums:
        n_valid, n_rows = self.n_valid + other.n_valid, self.n_rows + other.n_rows
        gappy = _is_gappy(n_valid, n_rows)
        shared = self.shared_totals + other.shared_totals
        totals = self.totals(gappy) + other.totals(gappy)
        return Sums(self.weighted + other.weighted, n_valid, n_rows, shared, totals)


def _is_gappy(n_valid: np.ndarray, n_rows: int) -> np.ndarray:
    return (n_valid > 0) & (n_valid < n_rows)


class Cycle(NamedTuple):
    """Coefficients by column; and for columns with too few seasons, how their errors grow."""

    coefficients: np.ndarray
    weak_columns: np.ndarray
    weak_inverses: np.ndarray


def cycle_sums(tile: np.ndarray, rows: Rows) -> Sums:
    """This tile's share of the normal equations."""
    return _sums(tile, rows.functions, in_pairs=True)


def fit_cycle(sums: Sums, for_other_dates: bool) -> Cycle:
    """Solve each column's normal equations. Land gets NaN."""
    if not np.isfinite(sums.weighted).all():
        raise ValueError(
            "The data hold infinite values, so they have no annual cycle. "
            "Mask them first, with data.where(np.isfinite(data))."
        )
    size = len(sums.weighted)
    coefficients = np.linalg.inv(sums.shared_totals.reshape(size, size)) @ sums.weighted
    coefficients[:, sums.n_valid == 0] = np.nan
    gappy = np.flatnonzero(_is_gappy(sums.n_valid, sums.n_rows))
    n_valid = sums.n_valid[gappy, None]
    # A column may lack whole seasons. The ridge settles what its values leave open.
    ridge = np.diag(np.arange(size) > 0) * _LEAST_AMPLITUDE**2
    grams = (sums.gappy_totals / n_valid).reshape(-1, size, size) + ridge
    means = sums.weighted[:, gappy].T / n_valid
    coefficients[:, gappy] = np.linalg.solve(grams, means[..., None])[..., 0].T
    inverses = np.linalg.inv(grams if for_other_dates else grams[:0])
    weak = np.flatnonzero(np.einsum("cii->c", inverses) > _MOST_AMPLIFICATION**2)
    return Cycle(coefficients, gappy[weak], inverses[weak].reshape(-1, size**2))


def spread_sums(tile: np.ndarray, rows: Rows, cycle: Cycle) -> Sums:
    """This tile's share of the squared anomalies about each knot."""
    anomalies = remove_cycle(tile, rows, cycle)
    return _sums(as_tile(np.square(anomalies, dtype=np.float64)), rows.hats, in_pairs=False)


def fit_spread(sums: Sums) -> np.ndarray:
    """The variance at each knot: a weighted mean of squares, so never negative."""
    weights = sums.totals(np.ones(sums.n_valid.size, bool)).T
    # A knot without data takes the variance of the whole record.
    overall = sums.weighted.sum(axis=0) / np.maximum(sums.n_valid, 1)
    return np.ascontiguousarray((sums.weighted + 1e-6 * overall) / (weights + 1e-6))


def remove_cycle(
    tile: np.ndarray, rows: Rows, cycle: Cycle, variances: np.ndarray | None = None
) -> np.ndarray:
    """The anomalies, divided by their spread if ``variances`` are given."""
    anomalies = np.empty_like(tile)
    variances = np.empty((0, tile.shape[1])) if variances is None else variances
    _remove(tile, rows.functions, cycle.coefficients, rows.hats, variances, anomalies)
    if cycle.weak_columns.size:
        usual = (rows.functions**2).sum(axis=1, keepdims=True)
        unknown = _pairs(rows.functions) @ cycle.weak_inverses.T > _MOST_AMPLIFICATION**2 * usual
        anomalies[:, cycle.weak_columns] += np.where(unknown, np.nan, 0)
    return anomalies


def dense_anomalies(
    values: np.ndarray, rows: Rows, reference: tuple[np.ndarray, Rows] | None
) -> np.ndarray:
    """Anomalies of a matrix in memory, a few columns at a time so that they stay in cache."""
    anomalies = np.empty(values.shape, as_tile(values[:0]).dtype)

    def fill(columns: slice) -> None:
        tile = as_tile(values[:, columns])
        fitted = (as_tile(reference[0][:, columns]), reference[1]) if reference else (tile, rows)
        cycle = fit_cycle(cycle_sums(*fitted), for_other_dates=reference is not None)
        variances = fit_spread(spread_sums(*fitted, cycle)) if rows.hats.size else None
        anomalies[:, columns] = remove_cycle(tile, rows, cycle, variances)

    width = max(32, _BLOCK_BYTES // (len(values) * anomalies.itemsize))
    thread_map(fill, spans(values.shape[1], width))
    return anomalies


def _pairs(weights: np.ndarray) -> np.ndarray:
    return (weights[:, :, None] * weights[:, None]).reshape(-1, weights.shape[1] ** 2)


def _sums(tile: np.ndarray, weights: np.ndarray, *, in_pairs: bool) -> Sums:
    """The totals are of the weights, or of their products ``in_pairs``."""
    weighted, n_valid = np.zeros((weights.shape[1], tile.shape[1])), np.zeros(tile.shape[1])
    _add_weighted(tile, weights, weighted, n_valid)
    shared = (weights.T @ weights).ravel() if in_pairs else weights.sum(axis=0)
    missing = np.isnan(tile[:, _is_gappy(n_valid, len(tile))])
    with_gaps = missing.any(axis=1)
    lost = _pairs(weights[with_gaps]) if in_pairs else weights[with_gaps]
    gappy = shared - missing[with_gaps].astype(np.float64).T @ lost
    return Sums(weighted, n_valid, len(tile), shared, gappy)


@vector_kernel
def _add_weighted(
    tile: np.ndarray, weights: np.ndarray, weighted: np.ndarray, n_valid: np.ndarray
) -> None:
    values = np.empty(_COLUMNS_IN_CACHE)
    for start in range(0, tile.shape[1], _COLUMNS_IN_CACHE):
        width = min(_COLUMNS_IN_CACHE, tile.shape[1] - start)
        counts = n_valid[start:]
        for i in range(tile.shape[0]):
            row = tile[i, start:]
            for j in range(width):
                values[j] = row[j] if row[j] == row[j] else 0.0
                counts[j] += 1.0 if row[j] == row[j] else 0.0
            for k in range(weights.shape[1]):
                weight, total = weights[i, k], weighted[k, start:]
                if weight != 0:
                    for j in range(width):
                        total[j] += weight * values[j]


@vector_kernel
def _remove(
    tile: np.ndarray,
    functions: np.ndarray,
    coefficients: np.ndarray,
    hats: np.ndarray,
    variances: np.ndarray,
    anomalies: np.ndarray,
) -> None:
    """Subtract in float64, and only then round: float32 kelvins keep all their digits."""
    fitted = np.empty(_COLUMNS_IN_CACHE)
    for start in range(0, tile.shape[1], _COLUMNS_IN_CACHE):
        width = min(_COLUMNS_IN_CACHE, tile.shape[1] - start)
        for i in range(tile.shape[0]):
            row, out = tile[i, start:], anomalies[i, start:]
            _combine(functions[i], coefficients, start, width, fitted)
            for j in range(width):
                anomaly = row[j] - fitted[j]
                out[j] = 0.0 if abs(anomaly) < _ROUNDING * abs(row[j]) else anomaly
            if variances.shape[0]:
                _combine(hats[i], variances, start, width, fitted)
                for j in range(width):
                    undefined = 0.0 if out[j] == 0 else np.nan
                    out[j] = out[j] / np.sqrt(fitted[j]) if fitted[j] > 0 else undefined


@vector_kernel
def _combine(
    weights: np.ndarray, table: np.ndarray, start: int, width: int, combined: np.ndarray
) -> None:
    for j in range(width):
        combined[j] = 0.0
    for k in range(weights.size):
        weight, row = weights[k], table[k, start:]
        if weight != 0:
            for j in range(width):
                combined[j] += weight * row[j]
