"""When regimes occur, how long they last and what follows them."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import xarray as xr

from xr_regimes.checks import check_choice, check_count
from xr_regimes.numerics.fields.overlap import contingency
from xr_regimes.provenance import provenance
from xr_regimes.regimes.axes import (
    Labelled,
    chronological,
    dates,
    stretches,
    time_coordinate,
)
from xr_regimes.regimes.labels import (
    described_dataset,
    in_time_order,
    label_dims,
    labels_of,
    n_regimes,
    pair_coords,
    regime_coords,
)
from xr_regimes.regimes.variables import portable_coords

_N_PERMUTATIONS = 999
_SEASONS = np.array(["DJF", "MAM", "JJA", "SON"], object)
_LEAST_MONTHS_OFF = 3


def spells(obj: Labelled) -> xr.Dataset:
    """One row for each unbroken run of a regime."""
    from xr_regimes.numerics.fields.sequences import find_spells

    labels = labels_of(obj)
    dims = label_dims(labels)
    series = in_time_order(labels)
    first, length, is_censored = find_spells(series, stretches(labels, dims))
    shape = [labels.sizes[dim] for dim in dims]
    order = chronological(labels, dims)
    *members, start = np.unravel_index(order[first], shape)
    end = order[first + length - 1] % shape[-1]
    time = _saveable(time_coordinate(labels, dims[-1]))
    described = {
        "label": (series[first], {"long_name": "regime", "n_regimes": n_regimes(labels)}),
        "start": (time[start], {"long_name": "first snapshot of the spell"}),
        "end": (time[end], {"long_name": "last snapshot of the spell"}),
        "length": (length, {"long_name": "snapshots in the spell"}),
        "censored": (is_censored, {"long_name": "the spell may be longer than was seen"}),
    }
    coords: dict[Hashable, tuple] = {"spell": ("spell", np.arange(first.size))}
    for dim, member in zip(dims[:-1], members, strict=True):
        coords[dim] = ("spell", _saveable(labels[dim])[member])
    variables = {name: ("spell", *content) for name, content in described.items()}
    return xr.Dataset(variables, coords, provenance("spells"))


def _saveable(coord: xr.DataArray) -> np.ndarray:
    return portable_coords(coord, coord.dims).get(coord.name, coord.variable).values


def transitions(obj: Labelled, lag: int, seed: int) -> xr.Dataset:
    """How often each regime is found ``lag`` steps after each."""
    from xr_regimes.numerics.fields.sequences import later, transition_test

    lag, seed = check_count("lag", lag), check_count("seed", seed, least=0)
    labels = labels_of(obj)
    coords = pair_coords(regime=n_regimes(labels), next_regime=n_regimes(labels))
    series, unbroken = in_time_order(labels), stretches(labels, label_dims(labels))
    if not (np.minimum(series, later(series, unbroken, lag)) >= 0).any():
        raise ValueError(
            f"No two labelled snapshots are {lag} step(s) apart: the longest stretch without a gap "
            f"in time has {np.bincount(unbroken).max()} snapshot(s). Use a smaller lag or a longer "
            "record."
        )
    counts, expected, p_value = transition_test(
        series, unbroken, n_regimes(labels), lag, _N_PERMUTATIONS, seed
    )
    with np.errstate(invalid="ignore"):
        probability = counts / counts.sum(axis=1, keepdims=True)
    described = {
        "counts": (counts, "transitions"),
        "probability": (probability, "probability of the next regime"),
        "expected": (expected, "mean count with the spells permuted"),
        "p_value": (p_value, "chance of as many transitions with the spells permuted"),
    }
    return described_dataset(described, coords, provenance("transitions", lag=lag, seed=seed))


def occurrence(obj: Labelled, by: str) -> xr.DataArray:
    """Each regime's share of the labelled snapshots of each month, season or year."""
    by = check_choice("by", by, ("month", "season", "year"))
    labels = labels_of(obj)
    dims = label_dims(labels)
    time = dates(labels, dims[-1], "occurrence")
    series = labels.transpose(*dims).values.reshape(-1, time.size)
    is_used = (series >= 0).any(axis=0)
    if not is_used.any():
        raise ValueError("No snapshot is in a regime: every label is -1. Check the selection.")
    periods, period = np.unique(_periods(time[is_used], by), return_inverse=True)
    counts = contingency(period, series[:, is_used], periods.size, n_regimes(labels))[1:, 1:]
    coords = {by: _SEASONS[periods] if by == "season" else periods}
    return xr.DataArray(
        counts / counts.sum(axis=1, keepdims=True),
        coords | regime_coords(regime=n_regimes(labels)),
        (by, "regime"),
        name="frequency",
        attrs={
            "long_name": "fraction of the labelled snapshots",
            **provenance("occurrence", by=by),
        },
    )


def _periods(time: xr.DataArray, by: str) -> np.ndarray:
    month = time.dt.month.values
    if by != "year":
        return month if by == "month" else month % 12 // 3
    # A record of one season a year starts its year after the months that it lacks.
    months = np.unique(month)
    months_off = np.diff(months) - 1
    is_split = {1, 12} <= set(months) and months_off.max() >= _LEAST_MONTHS_OFF
    return time.dt.year.values + (month > months[months_off.argmax()] if is_split else 0)
