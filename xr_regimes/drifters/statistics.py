"""Mean flow and diffusivity of grouped observations."""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from xr_regimes.drifters.columns import read_ids, read_numbers
from xr_regimes.drifters.grouping import coordinates, extra_coordinates
from xr_regimes.drifters.layouts import named
from xr_regimes.drifters.observations import CORE, Observations, is_table, observe
from xr_regimes.drifters.times import Duration, duration
from xr_regimes.drifters.variables import derived_attrs, described
from xr_regimes.numerics.tracks import sampling
from xr_regimes.numerics.tracks.dispersion import dispersion
from xr_regimes.numerics.tracks.groups import Places, group_means, group_places, nearest, ratio
from xr_regimes.numerics.tracks.independence import independent_counts, pooled_correlation
from xr_regimes.numerics.tracks.residuals import (
    Record,
    Residuals,
    covariances,
    principal_axes,
    split_velocities,
)
from xr_regimes.numerics.tracks.sampling import DAY, HOUR

MOST_LAGS = 2_000
MOST_TENSOR_CELLS = 40_000_000
_LEAST_LAGS = 40


@dataclass(frozen=True)
class _Groups:
    """Grouped observations, recounted from their labels."""

    obs: Observations
    labels: np.ndarray  # of every observation, as places in `names`; -1 without a velocity
    names: np.ndarray
    source: xr.Dataset

    def record(self, homes: np.ndarray) -> Record:
        """The rows that have a home."""
        obs, rows = self.obs, _rows_where(homes >= 0)
        columns = (obs.drifter, obs.seconds, obs.lon, obs.lat, obs.velocity, self.labels, homes)
        return Record(*(column[rows] for column in columns))

    def places(self) -> Places:
        obs, rows = self.obs, _rows_where(self.labels >= 0)
        return group_places(obs.lon[rows], obs.lat[rows], self.labels[rows], len(self.names))

    def result(self, variables: Mapping[str, Any], places: Places, attrs: dict) -> xr.Dataset:
        coords = described("cluster", cluster=self.names, **places._asdict())
        result = xr.Dataset(variables, coords, attrs)
        asked = self.source.variables.get("cluster")
        if asked is None or np.array_equal(asked.values, self.names):
            return result
        return result.sel(cluster=np.atleast_1d(asked.values))

    def homes(self) -> np.ndarray:
        """The labels, with the nearest member's for the other rows that have a velocity."""
        strays = (self.labels < 0) & np.isfinite(self.obs.velocity)
        if not strays.any():
            return self.labels
        further = extra_coordinates(self.obs, _extra_scales(self.source))
        placed = np.isfinite(further).all(axis=1)
        strays, members = (np.flatnonzero(rows & placed) for rows in (strays, self.labels >= 0))
        found = nearest(*(coordinates(self.obs, further, rows) for rows in (members, strays)))
        homes = self.labels.copy()
        homes[strays] = self.labels[members[found]]
        return homes


def mean_flow(dataset: xr.Dataset, extra: Hashable | Iterable[Hashable]) -> xr.Dataset:
    """See ``DriftersAccessor.mean_flow``."""
    extra = [extra] if isinstance(extra, str) or not isinstance(extra, Iterable) else list(extra)
    groups = _read_groups(dataset, "mean_flow", extra)
    record, places = groups.record(groups.labels), groups.places()
    residuals = split_velocities(record, places, leave_out=False)
    xx, xy, yy = covariances(residuals, places.counts)
    major, minor, angle = principal_axes(xx, xy, yy)
    n_independent = _independent_counts(groups, record, residuals, places.counts)
    freedom = np.where(n_independent > 1 + 1e-9, n_independent - 1, np.nan)
    variables = described(
        "cluster",
        u=residuals.means.real,
        v=residuals.means.imag,
        u_error=np.sqrt(xx / freedom),
        v_error=np.sqrt(yy / freedom),
        n_independent=n_independent,
        eke=(xx + yy) / 2,
        ellipse_major=np.sqrt(major),
        ellipse_minor=np.sqrt(np.maximum(minor, 0)),
        ellipse_angle=angle,
    )
    for name in extra:
        name = str(named(groups.obs.dataset.variables, "extra", name))
        taken = name in variables or name in Places._fields
        variables[f"{name}_mean" if taken else name] = _mean_of(groups, name)
    return groups.result(variables, places, derived_attrs(dataset, "mean_flow", extra=extra))


def diffusivity(
    dataset: xr.Dataset, max_lag: Duration, plateau: tuple[Duration, Duration]
) -> xr.Dataset:
    """See ``DriftersAccessor.diffusivity``."""
    longest, start, end = _lag_options(max_lag, plateau)
    groups = _read_groups(dataset, "diffusivity", [])
    step, usual = min(6 * HOUR, longest / _LEAST_LAGS), _usual_step(groups.obs)
    step = usual if usual > 1.05 * step else step  # a little jitter should not cost round lags
    lags = _lags(step, longest, len(groups.names))
    averaged = (lags > 0) & (lags >= start - 0.01 * step) & (lags <= end + 0.01 * step)
    if not averaged.any():
        raise ValueError(
            f"The record's step is {step / DAY:.3g} days, so no lag falls in plateau={plateau!r}. "
            "Widen it, and max_lag if need be."
        )
    record, places = groups.record(groups.homes()), groups.places()
    runs = sampling.find_runs(record.drifter, record.seconds, groups.obs.max_gap)
    _check_length(runs, lags[averaged][-1])
    residuals = split_velocities(record, places, leave_out=True)
    lone = _lone_groups(residuals)
    tensor, pairs, error = dispersion(record, residuals, runs, places.counts, step, averaged)
    tensor[:, lone] = np.nan
    xx, xy, yy = tensor[:, :, averaged].mean(axis=2)
    kappa = (xx + yy) / 2
    variance_x, _, variance_y = covariances(residuals, places.counts)
    variables = described(
        ("cluster", "lag"), kxx=tensor[0], kxy=tensor[1], kyy=tensor[2], n_pairs=pairs
    ) | described(
        "cluster",
        kappa=kappa,
        kappa_minor=principal_axes(xx, xy, yy)[1],
        kappa_error=np.where(np.isnan(kappa), np.nan, error),
        time_scale=ratio(kappa, (variance_x + variance_y) / 2) / DAY,
    )
    attrs = derived_attrs(dataset, "diffusivity", max_lag=max_lag, plateau=plateau)
    attrs |= {"plateau_start_days": start / DAY, "plateau_end_days": end / DAY}
    return groups.result(variables | described("lag", lag=lags / DAY), places, attrs)


def _read_groups(dataset: xr.Dataset, call: str, extra: list[Hashable]) -> _Groups:
    if "labels" not in dataset.variables:
        raise ValueError(
            f"{call} needs grouped observations, with labels. Call .drifters.cluster(m) or "
            ".drifters.bin(dlon, dlat) first."
        )
    extra = [named(dataset.variables, "extra", name) for name in extra]
    needed = [*CORE, "labels", *extra, *_extra_scales(dataset)]
    obs = observe(dataset[needed] if is_table(dataset) else dataset)
    codes, given = read_ids(obs.dataset.variables["labels"])
    if given.dtype.kind not in "iu":
        raise ValueError("labels must hold whole numbers, with -1 for rows that are in no group.")
    is_group = np.append(given >= 0, False)
    names = np.union1d(given[is_group[:-1]], dataset.variables.get("cluster", given[:0]))
    places = np.where(is_group, np.searchsorted(names, np.append(given, 0)), -1)
    labels = places.astype(np.int32)[codes]
    labels[np.isnan(obs.velocity)] = -1
    if labels.max() < 0:
        raise ValueError(f"None of these {len(labels)} observations is a member of any group.")
    return _Groups(obs, labels, names, dataset)


def _extra_scales(groups: xr.Dataset) -> dict[str, float]:
    """The further coordinates that the rows were clustered in."""
    scales = json.loads(groups.attrs.get("grouping", "{}")).get("extra", {})
    return {name: scale for name, scale in scales.items() if name in groups.variables}


def _rows_where(chosen: np.ndarray) -> np.ndarray | slice:
    return slice(None) if chosen.all() else chosen


def _usual_step(rows: Observations | Record) -> float:
    return sampling.median_step(sampling.sample_steps(rows.drifter, rows.seconds))


def _independent_counts(
    groups: _Groups, members: Record, residuals: Residuals, counts: np.ndarray
) -> np.ndarray:
    # Gaps are judged on all the rows, since members may be days apart on an unbroken track.
    runs = sampling.find_runs(groups.obs.drifter, groups.obs.seconds, groups.obs.max_gap)
    rows, step = _rows_where(groups.labels >= 0), _usual_step(members)
    lags, rho = pooled_correlation(residuals.lagged, runs.clock[rows], runs.run[rows], step)
    return independent_counts(members, residuals, counts, lags, rho)


def _mean_of(groups: _Groups, name: str) -> xr.Variable:
    variable, k = groups.obs.dataset.variables[name], len(groups.names)
    values = read_numbers(name, variable)
    rows = (groups.labels >= 0) & np.isfinite(values)
    means = group_means(groups.labels[rows], values[rows, None], k)[:, 0]
    kept = {key: variable.attrs[key] for key in ("long_name", "units") if key in variable.attrs}
    return xr.Variable("cluster", means, kept)


def _lag_options(max_lag: Duration, plateau: tuple[Duration, Duration]) -> tuple[float, ...]:
    if not isinstance(plateau, tuple | list) or len(plateau) != 2:
        raise ValueError(f'plateau must be two durations, such as ("6D", "10D"), not {plateau!r}.')
    longest = duration("max_lag", max_lag)
    start, end = duration("plateau", plateau[0], zero=True), duration("plateau", plateau[1])
    if not start <= end <= longest:
        raise ValueError(
            f"plateau={plateau!r} must run from a shorter lag to a longer, within "
            f"max_lag={max_lag!r}. Set the two together."
        )
    return longest, start, end


def _lags(step: float, longest: float, k: int) -> np.ndarray:
    count = int(longest / step + 0.01)
    if count > MOST_LAGS:
        raise ValueError(
            f"max_lag spans {count:,} steps of {step / HOUR:.3g} h, and the limit is {MOST_LAGS:,} "
            "lags. Shorten max_lag."
        )
    if k * (count + 1) > MOST_TENSOR_CELLS:
        raise ValueError(
            f"{k:,} groups at {count + 1:,} lags exceed the limit of {MOST_TENSOR_CELLS:,} values. "
            "Shorten max_lag, or make fewer groups."
        )
    return step * np.arange(count + 1)


def _lone_groups(residuals: Residuals) -> np.ndarray:
    """Groups that one drifter has to itself. Their means absorb its eddies, and leave nothing."""
    if len(residuals.drifters) == 1:  # the whole record: its one mean is the usual reference
        return np.zeros(1, bool)
    if (residuals.drifters <= 1).all():
        raise ValueError(
            "No group holds more than one drifter, so eddies cannot be told from the mean flow. "
            "Make larger groups; for a single drifter, make one group of the whole record, with "
            f".drifters.cluster(m={len(residuals.members)})."
        )
    return residuals.drifters == 1


def _check_length(runs: sampling.Runs, needed: float) -> None:
    longest = (runs.clock[runs.edges[1:] - 1] - runs.clock[runs.edges[:-1]]).max()
    if longest < needed * (1 - 1e-9):
        raise ValueError(
            f"The plateau ends at {needed / DAY:.3g} days, but the longest unbroken track lasts "
            f"{longest / DAY:.3g} days. Shorten max_lag and plateau, or if gaps cut the tracks, "
            "pass a longer max_gap to .drifters.observations()."
        )
