"""What each variable of a result means, and its units."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import xarray as xr

from xr_regimes.provenance import provenance

_SPEED, _DIFFUSIVITY = "m s-1", "m2 s-1"
_MEANINGS = {
    "id": ("drifter", ""),
    "time": ("time", ""),
    "lon": ("longitude", "degrees_east"),
    "lat": ("latitude", "degrees_north"),
    "u": ("eastward velocity", _SPEED),
    "v": ("northward velocity", _SPEED),
    "labels": ("group of the observation, or -1 for none", ""),
    "cluster": ("group of observations", ""),
    "center_lon": ("longitude of the centre", "degrees_east"),
    "center_lat": ("latitude of the centre", "degrees_north"),
    "counts": ("number of members", ""),
    "radius": ("rms distance of the members from the centre", "km"),
    "u_error": ("standard error of the mean eastward velocity", _SPEED),
    "v_error": ("standard error of the mean northward velocity", _SPEED),
    "n_independent": ("equivalent number of independent members", ""),
    "eke": ("eddy kinetic energy", "m2 s-2"),
    "ellipse_major": ("standard deviation of velocity along the major axis", _SPEED),
    "ellipse_minor": ("standard deviation of velocity along the minor axis", _SPEED),
    "ellipse_angle": ("direction of the major axis, anticlockwise from east", "degrees"),
    # "days" would make xarray decode these numbers as durations when a file is reopened.
    "lag": ("lag", "day"),
    "time_scale": ("Lagrangian time scale", "day"),
    "kxx": ("zonal diffusivity", _DIFFUSIVITY),
    "kxy": ("symmetric off-diagonal diffusivity", _DIFFUSIVITY),
    "kyy": ("meridional diffusivity", _DIFFUSIVITY),
    "n_pairs": ("members whose track reaches the lag, forwards plus backwards", ""),
    "kappa": ("eddy diffusivity", _DIFFUSIVITY),
    "kappa_minor": ("eddy diffusivity along the minor axis", _DIFFUSIVITY),
    "kappa_error": ("standard error of the eddy diffusivity", _DIFFUSIVITY),
    "z_u": ("departure of the eastward velocity, in standard errors", ""),
    "z_v": ("departure of the northward velocity, in standard errors", ""),
    "p_value": ("chance of so large a departure, were the truth right", ""),
    "passed": ("whether the mean velocity is consistent with the truth", ""),
    "pass_fraction": ("fraction of the tested groups that passed", ""),
}
_STANDARD_NAMES = {"time": "time", "lon": "longitude", "lat": "latitude"}


def described(dims: Hashable | Sequence[Hashable], /, **arrays: Any) -> dict[Any, xr.Variable]:
    """Variables on ``dims``, each with the attrs that go with its name."""
    return {name: xr.Variable(dims, array, _attrs(name)) for name, array in arrays.items()}


def derived_attrs(source: xr.Dataset, method: str, **parameters: Any) -> dict[str, Any]:
    """The attrs of a result: how it was made from ``source``, and how its groups were."""
    grouping = {key: source.attrs[key] for key in ["grouping"] if key in source.attrs}
    return provenance(method, **parameters) | grouping


def _attrs(name: str) -> dict[str, str]:
    long_name, units = _MEANINGS[name]
    attrs = {"long_name": long_name, "units": units, "standard_name": _STANDARD_NAMES.get(name, "")}
    return {key: value for key, value in attrs.items() if value}
