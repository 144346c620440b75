"""Fields less their annual cycle."""

from __future__ import annotations

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from xr_regimes.checks import check_count, warn
from xr_regimes.metadata import attribute, units_of
from xr_regimes.numerics.fields.cycle import Basis, Loaded, dense_anomalies, out_of_season
from xr_regimes.numerics.fills import may_hold_fills
from xr_regimes.regimes.axes import (
    Labelled,
    dates,
    days_since_2000,
    is_ensemble,
    is_monthly,
    time_axis,
)
from xr_regimes.regimes.grids import on_grid, same_units
from xr_regimes.regimes.measurements import measurements
from xr_regimes.regimes.storage import load_limit, space_dims
from xr_regimes.regimes.variables import portable_attrs, screened

MOST_HARMONICS = 30

_YEAR_DAYS = {"360_day": 360, "noleap": 365, "all_leap": 366, "julian": 365.25}
_GREGORIAN_YEAR_DAYS = 365.2425
_LEAST_YEARS = 0.9  # twelve monthly values span eleven months


def anomalies(
    obj: Labelled, harmonics: int, detrend: bool, standardize: bool, reference: Labelled | None
) -> Labelled:
    """``obj`` with anomalies for its measurements, and its other variables as they were."""
    harmonics = check_count("harmonics", harmonics, least=0)
    if harmonics > MOST_HARMONICS:
        raise ValueError(f"harmonics is limited to {MOST_HARMONICS}, not {harmonics}. 3 is usual.")
    dim = time_axis(obj, "anomalies")
    fields = measurements(obj, (dim,))
    if reference is None:
        references, reference_dim = fields, dim
    else:
        reference_dim = time_axis(reference, "The reference")
        references = _matching(measurements(reference, (reference_dim,)), fields, obj, reference)
    time, fitted_time = (
        dates(fields, dim, "anomalies"),
        dates(references, reference_dim, "anomalies"),
    )
    monthly = is_monthly(fitted_time)
    years = _years(time, monthly and (time.size == 1 or is_monthly(time)))
    fitted_years = years if reference is None else _years(fitted_time, monthly)
    n_knots = (1 if not harmonics else 12 if monthly else 24) * bool(standardize)
    basis = Basis(fitted_years, harmonics, bool(detrend), n_knots)
    _check_record(basis, fitted_years, None if reference is None else (time, years))
    results = {}
    for name, field in fields.data_vars.items():
        fitted = None
        if reference is not None:
            aligned = _on_grid_of(references[name], reference_dim, field, dim)
            fitted = aligned, _samples(aligned, reference_dim), fitted_years
        results[name] = _of_field(field, _samples(field, dim), years, fitted, basis)
    if isinstance(obj, xr.Dataset):
        return obj.assign(results)
    (result,) = results.values()
    return xr.DataArray(result, obj.coords, name=obj.name)


def _years(time: xr.DataArray, mid_month: bool) -> np.ndarray:
    """Years since 2000. All are equally long, so that a leap day makes no jump in phase."""
    if mid_month:
        return time.dt.year.values - 2000 + (time.dt.month.values - 0.5) / 12
    calendar = getattr(time.values[0], "calendar", "standard")
    return days_since_2000(time) / _YEAR_DAYS.get(calendar, _GREGORIAN_YEAR_DAYS)


def _check_record(
    basis: Basis, fitted_years: np.ndarray, other: tuple[xr.DataArray, np.ndarray] | None
) -> None:
    n_times = np.unique(fitted_years).size
    if other is None and n_times <= basis.size:
        raise ValueError(
            f"The annual cycle would fit the record's {n_times} time(s) exactly, and leave no "
            "anomalies. Pass a longer record as reference=, or remove only the mean of two or more "
            "times with harmonics=0."
        )
    if (
        other is not None
        and (unknown := out_of_season(fitted_years, other[1], basis.harmonics)).any()
    ):
        raise ValueError(
            f"The reference does not cover the season of {unknown.sum()} snapshot(s), such as "
            f"{other[0].to_index()[unknown.argmax()]}. Pass a reference with those months, or "
            "select the ones it has with season()."
        )
    if basis.harmonics and np.ptp(fitted_years) < _LEAST_YEARS:
        warn(
            "The annual cycle is fitted on less than a year, so it also takes up slow changes "
            "that are not seasonal. Pass a longer record as reference=, or remove only the mean "
            "with harmonics=0."
        )


def _samples(field: xr.DataArray, dim: Hashable) -> tuple[Hashable, ...]:
    return (*filter(is_ensemble, field.dims), dim)


def _matching(
    references: xr.Dataset, fields: xr.Dataset, obj: Labelled, reference: Labelled
) -> xr.Dataset:
    """The reference of each field, under the field's name."""
    is_named = isinstance(obj, xr.Dataset) or isinstance(reference, xr.Dataset)
    if not is_named:
        return references.rename_vars(dict(zip(references, fields, strict=True)))
    if absent := [name for name in fields if name not in references]:
        raise ValueError(
            f"The reference lacks {absent}: it has {list(references)}. Select the same variables "
            "in both."
        )
    return references


def _on_grid_of(
    reference: xr.DataArray, reference_dim: Hashable, field: xr.DataArray, dim: Hashable
) -> xr.DataArray:
    if not same_units(units_of(reference), units_of(field)):
        raise ValueError(
            f"{field.name!r} is in {units_of(field)}, and its reference in {units_of(reference)}. "
            "Convert one, and set its units."
        )
    grid = field.isel(dict.fromkeys(_samples(field, dim), 0), drop=True)
    return on_grid(reference, grid, "The reference", keep=_samples(reference, reference_dim))


def _of_field(
    field: xr.DataArray,
    dims: tuple[Hashable, ...],
    years: np.ndarray,
    fitted: tuple[xr.DataArray, tuple[Hashable, ...], np.ndarray] | None,
    basis: Basis,
) -> xr.Variable:
    space = space_dims(field, dims)
    records = [(field, dims, years), *([fitted] if fitted else [])]
    is_lazy = any(record.chunks is not None for record, _, _ in records)
    series: list[Any] = []
    for record, samples, times in records:
        if record.chunks is not None or may_hold_fills(record.values):
            record = screened(record)
        record = record.chunk("auto") if is_lazy and record.chunks is None else record
        series.append((record.variable.transpose(*samples, *space).data, len(samples), times))
    values = (_lazy if is_lazy else _loaded)(series, basis)
    attrs = _attrs(field, standardized=basis.n_knots > 0)
    return xr.Variable((*dims, *space), values, attrs).transpose(*field.dims)


def _lazy(series: list[Any], basis: Basis) -> Any:
    from xr_regimes.numerics.fields.lazy_cycle import Series, lazy_anomalies

    data, *reference = (Series(*record) for record in series)
    return lazy_anomalies(data, next(iter(reference), None), basis, load_limit())


def _loaded(series: list[Any], basis: Basis) -> np.ndarray:
    data, *reference = (
        Loaded(
            values.reshape(math.prod(values.shape[:n_axes]), -1),
            np.tile(years, math.prod(values.shape[: n_axes - 1])),
        )
        for values, n_axes, years in series
    )
    return dense_anomalies(data, next(iter(reference), None), basis).reshape(series[0][0].shape)


def _attrs(field: xr.DataArray, *, standardized: bool) -> dict:
    attrs = portable_attrs(field.attrs)
    attrs.update(
        {key: field.attrs[key] for key in ("cell_measures", "grid_mapping") if key in field.attrs}
    )
    subject = attribute(field, "long_name") or attribute(field, "standard_name").replace("_", " ")
    subject = subject or str(field.name)
    attrs["long_name"] = subject if subject.endswith(" anomaly") else f"{subject} anomaly"
    # The standard name is now false, but is still what pairs the components of a vector.
    if "standard_name" in attrs:
        attrs["anomaly_of"] = attrs.pop("standard_name")
    if standardized:
        attrs.update(long_name=f"standardized {attrs['long_name']}", units="1")
    return attrs
