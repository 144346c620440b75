"""Gathering observations in clusters of equal size, or in bins."""

from __future__ import annotations

import json
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xr_regimes.checks import check_choice, check_count, check_number
from xr_regimes.drifters.columns import read_numbers
from xr_regimes.drifters.layouts import named
from xr_regimes.drifters.observations import Observations, observe
from xr_regimes.drifters.times import Duration, duration
from xr_regimes.drifters.variables import described
from xr_regimes.numerics.sphere import EARTH_RADIUS_KM
from xr_regimes.numerics.tracks.groups import bin_labels, group_places, sphere_points
from xr_regimes.numerics.tracks.sampling import DAY, thinned
from xr_regimes.provenance import provenance

MOST_PEEL_DISTANCES = 10**10  # in one step of all the starts
_FARTHEST_KM = 1e9
_SMALLEST_BIN = 1e-6  # degrees; keeps the number of every bin within an int64


def cluster(
    dataset: xr.Dataset,
    m: int,
    *,
    every: Duration | None,
    extra: Mapping[Hashable, float] | None,
    method: str,
    seed: int,
    progress: bool | None,
    peel: dict[str, int],
) -> xr.Dataset:
    """See ``DriftersAccessor.cluster``."""
    m, seed = check_count("m", m), check_count("seed", seed, least=0)
    method = check_choice("method", method, ("balanced", "peel"))
    peel = {
        key: check_count(key, value, least=int(key != "tolerance")) for key, value in peel.items()
    }
    if not isinstance(extra, Mapping | None):
        raise ValueError(f'extra gives km per unit, as in {{"depth": 0.1}}, not {extra!r}.')
    obs = observe(dataset)
    scales = {
        str(named(obs.dataset.variables, "extra", name)): check_number("extra", scale, above=0)
        for name, scale in (extra or {}).items()
    }
    further = extra_coordinates(obs, scales)
    rows = _candidates(obs, every, np.isfinite(further).all(axis=1))
    if m > len(rows):
        raise ValueError(
            f"m={m} is more than the {len(rows)} observations to cluster, of {len(obs.seconds)} in "
            "all. Choose a smaller m" + (", or a shorter every." if every else ".")
        )
    points = coordinates(obs, further, rows)
    parameters: dict[str, Any] = {"m": m, "every": every, "extra": scales, "solver": method}
    if method == "peel":
        _check_peeling(len(rows), m, peel["n_init"])
        from xr_regimes.numerics.tracks.peeling import peeled_labels

        labels = peeled_labels(points, m, **peel, seed=seed, progress=progress)
        parameters |= peel
    else:
        from xr_regimes.numerics.tracks.balanced import balanced_labels

        labels = balanced_labels(points, round(len(rows) / m), seed, progress)
    del points
    return _grouped(obs, rows, labels, provenance("cluster", **parameters, seed=seed))


def bin(
    dataset: xr.Dataset, dlon: float, dlat: float, *, every: Duration | None, min_count: int
) -> xr.Dataset:
    """See ``DriftersAccessor.bin``."""
    dlon = check_number("dlon", dlon, above=_SMALLEST_BIN)
    dlat = check_number("dlat", dlat, above=_SMALLEST_BIN)
    min_count = check_count("min_count", min_count)
    obs = observe(dataset)
    rows = _candidates(obs, every)
    labels = bin_labels(*_positions(obs, rows), dlon, dlat)
    counts = np.bincount(labels)
    kept = counts >= min_count
    if not kept.any():
        raise ValueError(
            f"No bin holds min_count={min_count} observations; the fullest has {counts.max()}."
        )
    if not kept.all():
        rows, labels = rows[kept[labels]], (np.cumsum(kept) - 1)[labels[kept[labels]]]
    attrs = provenance("bin", dlon=dlon, dlat=dlat, every=every, min_count=min_count)
    return _grouped(obs, rows, labels, attrs)


def extra_coordinates(obs: Observations, scales: Mapping[str, float]) -> np.ndarray:
    """A column in km for each further coordinate. Time counts in days."""
    further = np.empty((len(obs.seconds), len(scales)))
    for column, (name, scale) in zip(further.T, scales.items(), strict=True):
        variable = obs.dataset.variables[name]
        column[:] = scale * (obs.seconds / DAY if name == "time" else read_numbers(name, variable))
        if (np.abs(column) > _FARTHEST_KM).any():
            raise ValueError(
                f"extra puts {name!r} up to {np.nanmax(np.abs(column)):.3g} km from zero, which "
                "would swamp all distances. Lower its km per unit, and set its fills to NaN."
            )
    return further


def coordinates(obs: Observations, further: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The rows as points in km: three axes through the globe, then the further ones."""
    points = sphere_points(*_positions(obs, rows))
    points *= EARTH_RADIUS_KM
    points.round(5, out=points)  # so that the last digits of a longitude cannot change a label
    return np.column_stack([points, further[rows]]) if further.size else points


def _check_peeling(n: int, m: int, n_init: int) -> None:
    distances = n * round(n / m) * n_init
    if distances > MOST_PEEL_DISTANCES:
        raise ValueError(
            f"Peeling would take many hours: observations × clusters × n_init is {distances:,}, "
            f'and the limit is {MOST_PEEL_DISTANCES:,}. Use method="balanced".'
        )


def _positions(obs: Observations, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return (obs.lon, obs.lat) if len(rows) == len(obs.lon) else (obs.lon[rows], obs.lat[rows])


def _candidates(
    obs: Observations, every: Duration | None, allowed: np.ndarray | bool = True
) -> np.ndarray:
    """The rows to be grouped."""
    interval = None if every is None else duration("every", every)
    rows = np.flatnonzero(np.isfinite(obs.velocity) & allowed)
    if not len(rows):
        raise ValueError(
            f"None of the {len(obs.seconds)} observations has a velocity"
            + ("" if np.all(allowed) else " and a value of each extra coordinate")
            + ". Velocities need u and v, or fixes of one drifter that span window with no gap "
            "over max_gap: see those options of .drifters.observations()."
        )
    if interval is None:
        return rows
    return rows[thinned(obs.drifter[rows], obs.seconds[rows], interval)]


def _grouped(
    obs: Observations, rows: np.ndarray, labels: np.ndarray, attrs: dict[str, Any]
) -> xr.Dataset:
    k = int(labels.max()) + 1
    lon, lat, counts, radius = group_places(*_positions(obs, rows), labels, k)
    everyone = np.full(len(obs.seconds), -1, np.int32)
    everyone[rows] = labels
    # As coordinates, these escape being broadcast along obs by where().
    per_group = described(
        "cluster",
        cluster=np.arange(k),
        center_lon=lon,
        center_lat=lat,
        counts=counts,
        radius=radius,
    )
    table = obs.dataset.rename({name: f"{name}_" for name in per_group if name in obs.dataset})
    result = table.assign(described("obs", labels=everyone)).assign_coords(per_group)
    grouping = json.dumps({"method": attrs["method"], **json.loads(attrs["parameters"])})
    return result.assign_attrs(attrs, grouping=grouping)
