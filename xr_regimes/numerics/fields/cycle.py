"""Fitting each cell's annual cycle by least squares, and removing it.

A fit needs only sums over snapshots, which may be taken tile by tile and added. Time is in years,
so that its fraction is the phase of the cycle.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from xr_regimes.numerics.compiled import vector_kernel
from xr_regimes.numerics.fields.matrix import as_tile
from xr_regimes.numerics.threads import spans, thread_map

# Combinations of harmonics that vary less than this over the record are left out of the fit.
_LEAST_AMPLITUDE = 1e-4
# A cycle is not carried to dates where its error would be this many times the usual.
_MOST_AMPLIFICATION = 10
_ROUNDING = 1e-10
_TILE_VALUES = 2**21
_WIDEST_BAND = 8192
_COLUMNS_IN_CACHE = 4096
_USUAL_FUNCTIONS = 8  # a mean, three harmonics and a trend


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
        turn = np.exp(2j * np.pi * (years - np.floor(years)))
        waves = itertools.accumulate([turn] * self.harmonics, operator.mul)
        parts = [part for wave in waves for part in (wave.real, wave.imag)]
        parts += [(years - self.middle) / self.duration] * self.detrend
        return np.reshape(parts, (len(parts), years.size)).T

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
    """Coefficients by column; for columns short of seasons, the quadratic form of their error."""

    coefficients: np.ndarray
    weak_columns: np.ndarray
    weak_forms: np.ndarray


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
    coefficients = np.linalg.inv(_symmetric(sums.shared_totals, size)) @ sums.weighted
    coefficients[:, sums.n_valid == 0] = np.nan
    gappy = np.flatnonzero(_is_gappy(sums.n_valid, sums.n_rows))
    n_valid = sums.n_valid[gappy, None]
    # A column may lack whole seasons. The ridge settles what its values leave open.
    ridge = np.diag(np.arange(size) > 0) * _LEAST_AMPLITUDE**2
    grams = _symmetric(sums.gappy_totals / n_valid, size) + ridge
    means = sums.weighted[:, gappy].T / n_valid
    coefficients[:, gappy] = np.linalg.solve(grams, means[..., None])[..., 0].T
    inverses = np.linalg.inv(grams if for_other_dates else grams[:0])
    weak = np.flatnonzero(np.einsum("cii->c", inverses) > _MOST_AMPLIFICATION**2)
    forms = (inverses[weak] * (2 - np.eye(size)))[:, *np.triu_indices(size)]
    coefficients = _padded(coefficients, max(size, _USUAL_FUNCTIONS), sums.n_valid.size)
    return Cycle(coefficients, gappy[weak], forms)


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
    tile: np.ndarray,
    rows: Rows,
    cycle: Cycle,
    variances: np.ndarray | None = None,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """The anomalies, divided by their spread if ``variances`` are given."""
    out = np.empty_like(tile) if out is None else out
    functions = _padded(rows.functions, len(tile), len(cycle.coefficients))
    _subtract(tile, functions, cycle.coefficients, out)
    if variances is not None:
        _divide(out, rows.hats, variances)
    if cycle.weak_columns.size:
        usual = (rows.functions**2).sum(axis=1, keepdims=True)
        unknown = _pairs(rows.functions) @ cycle.weak_forms.T > _MOST_AMPLIFICATION**2 * usual
        out[:, cycle.weak_columns] += np.where(unknown, np.nan, 0)
    return out


class Loaded(NamedTuple):
    """A matrix in memory, and the year of each of its rows."""

    values: np.ndarray
    years: np.ndarray


def dense_anomalies(data: Loaded, reference: Loaded | None, basis: Basis) -> np.ndarray:
    """Anomalies in memory. Threads share out bands of a wide matrix, and rows of a narrow one."""
    anomalies = np.empty(data.values.shape, as_tile(data.values[:0]).dtype)
    if data.values.shape[1] <= _WIDEST_BAND:
        _fill_band(data, reference, basis, anomalies, thread_map)
        return anomalies

    def fill(columns: slice) -> None:
        band = data._replace(values=as_tile(data.values[:, columns]))
        fitted = reference and reference._replace(values=reference.values[:, columns])
        out = np.empty_like(band.values)
        _fill_band(band, fitted, basis, out, lambda function, items: list(map(function, items)))
        anomalies[:, columns] = out

    thread_map(fill, spans(anomalies.shape[1], max(512, _TILE_VALUES // len(anomalies))))
    return anomalies


def _fill_band(
    data: Loaded, reference: Loaded | None, basis: Basis, out: np.ndarray, mapper: Callable
) -> None:
    def each_tile(record: Loaded, function: Callable[[np.ndarray, Rows, slice], Any]) -> list:
        def visit(cut: slice) -> Any:
            return function(as_tile(record.values[cut]), basis.rows(record.years[cut]), cut)

        return mapper(visit, spans(len(record.years), _TILE_VALUES // out.shape[1]))

    fitted, variances = reference or data, None
    sums = each_tile(fitted, lambda tile, rows, _: cycle_sums(tile, rows))
    cycle = fit_cycle(functools.reduce(operator.add, sums), for_other_dates=reference is not None)
    if basis.n_knots:
        sums = each_tile(fitted, lambda tile, rows, _: spread_sums(tile, rows, cycle))
        variances = fit_spread(functools.reduce(operator.add, sums))
    each_tile(data, lambda tile, rows, cut: remove_cycle(tile, rows, cycle, variances, out[cut]))


def _pairs(weights: np.ndarray) -> np.ndarray:
    """The products of every two columns, each pair once."""
    first, second = np.triu_indices(weights.shape[1])
    return weights[:, first] * weights[:, second]


def _symmetric(pairs: np.ndarray, size: int) -> np.ndarray:
    """Matrices from their upper triangles, which lie along the last axis."""
    places = np.zeros((size, size), int)
    places[np.triu_indices(size)] = np.arange(pairs.shape[-1])
    return pairs[..., np.maximum(places, places.T)]


def _padded(table: np.ndarray, n_rows: int, n_columns: int) -> np.ndarray:
    """With zeros added, so that the kernels can work on whole groups."""
    if table.shape == (n_rows, n_columns) and table.flags.c_contiguous:
        return table
    padded = np.zeros((n_rows, n_columns))
    padded[: len(table), : table.shape[1]] = table
    return padded


def _sums(tile: np.ndarray, weights: np.ndarray, *, in_pairs: bool) -> Sums:
    """The totals are of the weights, or of their products ``in_pairs``."""
    weighted, n_valid = _weighted_sums(tile, weights)
    upper = np.triu_indices(weights.shape[1])
    shared = (weights.T @ weights)[upper] if in_pairs else weights.sum(axis=0)
    gappy = np.flatnonzero(_is_gappy(n_valid, len(tile)))
    lost = np.zeros((shared.size, 0))
    if gappy.size:
        missing = np.isnan(tile) if gappy.size == n_valid.size else np.isnan(tile).take(gappy, 1)
        rows = missing.any(axis=1)
        terms = _pairs(weights[rows]) if in_pairs else weights[rows]
        lost = _weighted_sums(as_tile(missing[rows]), terms)[0]
    return Sums(weighted, n_valid, len(tile), shared, shared - lost.T)


def _weighted_sums(tile: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``weights.T @ tile`` in float64 with NaN as zero, and each column's number of values."""
    size = weights.shape[1]
    weighted, n_valid = np.zeros((size + size % 2, tile.shape[1])), np.zeros(tile.shape[1])
    padded = _padded(weights, len(tile) + -len(tile) % 4, len(weighted))
    _add_weighted(tile, padded, weighted, n_valid)
    return weighted[:size], n_valid


@vector_kernel
def _add_weighted(
    tile: np.ndarray, weights: np.ndarray, weighted: np.ndarray, n_valid: np.ndarray
) -> None:
    """Four rows and two weights at a time, which halves the time by sparing loads and stores."""
    values = np.zeros((4, _COLUMNS_IN_CACHE), tile.dtype)
    for start in range(0, tile.shape[1], _COLUMNS_IN_CACHE):
        width = min(_COLUMNS_IN_CACHE, tile.shape[1] - start)
        for top in range(0, len(tile), 4):
            for i in range(min(4, len(tile) - top)):
                for j in range(width):
                    column = np.uint64(start + j)  # a signed index would stop vectorisation
                    value = tile[top + i, column]
                    values[i, j] = value if value == value else 0
                    n_valid[column] += 1.0 if value == value else 0.0
            for k in range(0, len(weighted), 2):
                is_needed = False
                for i in range(top, top + 4):
                    is_needed |= weights[i, k] != 0 or weights[i, k + 1] != 0
                for j in range(width if is_needed else 0):
                    first = second = 0.0
                    for i in range(4):
                        first += weights[top + i, k] * values[i, j]
                        second += weights[top + i, k + 1] * values[i, j]
                    weighted[k, np.uint64(start + j)] += first
                    weighted[k + 1, np.uint64(start + j)] += second


@vector_kernel
def _subtract(
    tile: np.ndarray, functions: np.ndarray, coefficients: np.ndarray, anomalies: np.ndarray
) -> None:
    """Subtract in float64, and only then round: float32 kelvins keep all their digits."""
    further = np.zeros((2, tile.shape[1]))
    for upper in range(0, len(tile), 2):  # two rows share each load of a coefficient
        lower = min(upper + 1, len(tile) - 1)
        for k in range(_USUAL_FUNCTIONS, len(coefficients)):
            for j in range(tile.shape[1]):
                further[0, j] += functions[upper, k] * coefficients[k, j]
                further[1, j] += functions[lower, k] * coefficients[k, j]
        for j in range(tile.shape[1]):
            first, second = further[0, j], further[1, j]
            for k in range(_USUAL_FUNCTIONS):
                first += functions[upper, k] * coefficients[k, j]
                second += functions[lower, k] * coefficients[k, j]
            anomalies[upper, j] = _difference(tile[upper, j], first)
            anomalies[lower, j] = _difference(tile[lower, j], second)
        if len(coefficients) > _USUAL_FUNCTIONS:
            further.fill(0.0)


@vector_kernel
def _difference(value: float, fitted: float) -> float:
    """Exactly zero within rounding, so that a constant cell stays constant."""
    return 0.0 if abs(value - fitted) < _ROUNDING * abs(value) else value - fitted


@vector_kernel
def _divide(anomalies: np.ndarray, hats: np.ndarray, variances: np.ndarray) -> None:
    """Where there is no spread, no anomaly stays 0 and any other is undefined."""
    variance = np.zeros(anomalies.shape[1])
    for i in range(len(anomalies)):
        for k in range(len(variances)):
            for j in range(variance.size if hats[i, k] else 0):
                variance[j] += hats[i, k] * variances[k, j]
        for j in range(variance.size):
            undefined = 0.0 if anomalies[i, j] == 0 else np.nan
            anomalies[i, j] = anomalies[i, j] / np.sqrt(variance[j]) if variance[j] else undefined
            variance[j] = 0.0
