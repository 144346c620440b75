"""The mean of any field in each regime, and where it stands out."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import xarray as xr
from scipy.stats import false_discovery_control

from xr_regimes.checks import check_count, check_number
from xr_regimes.numerics.fields.contrasts import regime_contrasts
from xr_regimes.numerics.fields.matrix import Matrix
from xr_regimes.numerics.fields.operations import survey
from xr_regimes.numerics.fields.sequences import later
from xr_regimes.numerics.memory import require_memory
from xr_regimes.provenance import provenance
from xr_regimes.regimes.axes import (
    Labelled,
    chronological,
    holds_dates,
    is_monthly,
    steps_in_days,
    stretches,
    time_coordinate,
)
from xr_regimes.regimes.labels import (
    label_dims,
    labels_of,
    labels_on,
    n_regimes,
    regime_coords,
    with_sample_names,
)
from xr_regimes.regimes.layout import combined
from xr_regimes.regimes.measurements import measurements
from xr_regimes.regimes.storage import load_limit, raw_matrices, space_dims
from xr_regimes.regimes.variables import as_dataset, portable_attrs, portable_coords

_BYTES_PER_MEAN = 80  # the results, and the sorting of the p-values
_LEAST_ROOM = 2**24
_LONG_NAMES = {
    "p_value": "chance of so large a departure from the mean of all regimes",
    "significant": "departure found, with the false discovery rate controlled",
}


def composite(obj: Labelled, data: Labelled, lag: int, alpha: float) -> xr.Dataset:
    """Means of ``data`` by regime, with p-values and the cells that pass."""
    lag, alpha = (
        check_count("lag", lag, least=-(2**31)),
        check_number("alpha", alpha, above=0, below=1),
    )
    labels = labels_of(obj)
    dims, count = label_dims(labels), n_regimes(labels)
    var = None if isinstance(data, xr.Dataset) else list(as_dataset(data).data_vars)
    fields = measurements(with_sample_names(as_dataset(data), dims), dims, var)
    fields, series = _labelled_part(labels, fields, lag)
    _check_room(fields, dims, count)
    order = chronological(fields, dims)
    maps = {}
    for name, matrix in raw_matrices(fields, dims).items():
        means, p_value = _contrasts(name, matrix, series, order, count)
        maps[name] = _as_maps(fields[name], dims, means, p_value)
    _mark_significant(list(maps.values()), alpha)
    result = combined(maps, "composite").assign_coords(regime_coords(regime=count))
    return result.assign_attrs(provenance("composite", var=list(maps), lag=lag, alpha=alpha))


def _labelled_part(
    labels: xr.DataArray, fields: xr.Dataset, lag: int
) -> tuple[xr.Dataset, np.ndarray]:
    """The fields from their first labelled time to their last, and a label for each snapshot."""
    dims = label_dims(labels)
    placed = labels_on(labels, fields)
    _check_steps(*(time_coordinate(record, dims[-1]) for record in (labels, fields)))
    if lag:
        order, flat = chronological(fields, dims), placed.reshape(-1)
        flat[order] = later(flat[order], stretches(fields, dims), lag)
    used = np.flatnonzero((placed.reshape(-1, placed.shape[-1]) >= 0).any(axis=0))
    if not used.size:
        raise ValueError(
            f"With lag={lag}, no snapshot of the data falls to a regime. Use a smaller lag, or "
            "data that cover times whose label is not -1."
        )
    span = slice(used[0], used[-1] + 1)
    return fields.isel({dims[-1]: span}), placed[..., span].ravel()


def _check_steps(ours: xr.DataArray, theirs: xr.DataArray) -> None:
    """Refuse to let a month meet only the one day that shares its stamp."""
    for monthly, finer, remedy in (
        (theirs, ours, "Fit monthly means too, or pass the data at the labels' step"),
        (ours, theirs, "Average the data by month, as in data.resample(time='MS').mean()"),
    ):
        if holds_dates(monthly) and holds_dates(finer) and is_monthly(monthly):
            steps = steps_in_days(finer)
            if steps.size and np.median(steps) < 27:
                raise ValueError(
                    f"The {'labels' if monthly is ours else 'data'} are monthly, and the other "
                    f"record has a step of {np.median(steps):g} days, so each month would meet a "
                    f"single snapshot. {remedy}. If that is meant, first select the shared times."
                )


def _check_room(fields: xr.Dataset, dims: tuple[Hashable, ...], count: int) -> None:
    if "regime" in fields.dims:
        raise ValueError("The data have a dimension 'regime', as the result will. Rename theirs.")
    n_samples = np.prod([fields.sizes[dim] for dim in dims])
    n_cells = sum(field.size // n_samples for field in fields.data_vars.values())
    require_memory(
        count * int(n_cells) * _BYTES_PER_MEAN,
        f"Composites of {count} regimes on {n_cells:,} cells",
        "Take fewer variables or a smaller region, or keep only the largest regimes.",
    )


def _contrasts(
    name: Hashable, matrix: Matrix, series: np.ndarray, order: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    found = survey(matrix, series >= 0)
    if not np.isfinite(found.variance).all():
        raise ValueError(
            f"{name!r} holds infinite values. Mask them first, with data.where(np.isfinite(data))."
        )
    # A worker may hold a dozen partial sums of a band at once.
    room = 0 if matrix.in_memory else max(load_limit() // 8, _LEAST_ROOM)
    return regime_contrasts(matrix, found, series, order, count, room)


def _as_maps(
    field: xr.DataArray, dims: tuple[Hashable, ...], means: np.ndarray, p_value: np.ndarray
) -> xr.Dataset:
    space = space_dims(field, dims)
    layout, shape = ("regime", *space), (len(means), *(field.sizes[dim] for dim in space))
    variables = {
        "composite": (layout, means.reshape(shape), portable_attrs(field.attrs)),
        "p_value": (layout, p_value.reshape(shape), {"long_name": _LONG_NAMES["p_value"]}),
    }
    taken = {"regime", "composite", "field", "units", "long_name", *_LONG_NAMES}
    coords = {
        n: c for n, c in portable_coords(field, space).items() if n not in taken or n in space
    }
    return xr.Dataset(variables, coords).squeeze([d for d in space if field.sizes[d] == 1])


def _mark_significant(maps: list[xr.Dataset], alpha: float) -> None:
    """Benjamini and Hochberg's procedure, once over every variable, regime and cell."""
    p_values = np.concatenate([one["p_value"].values.ravel() for one in maps])
    tested = p_values[~np.isnan(p_values)]
    largest = (
        tested[false_discovery_control(tested) <= alpha].max(initial=-1) if tested.size else -1
    )
    for one in maps:
        passed = one["p_value"].values <= largest
        one["significant"] = one["p_value"].dims, passed, {"long_name": _LONG_NAMES["significant"]}
