"""The maps of one or more variables, laid out as one Dataset."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xr_regimes.metadata import attribute, units_of


def combined(maps: Mapping[Hashable, xr.Dataset], described_by: str) -> xr.Dataset:
    """Along ``field`` if the variables share a grid, and otherwise under each one's name.

    The attrs of each Dataset's ``described_by`` array become coordinates on ``field``.
    """
    first, *others = maps.values()
    if not others:
        return first
    if any(set(other.dims) != set(first.dims) for other in others):
        named = [one.rename({kind: f"{name}_{kind}" for kind in one}) for name, one in maps.items()]
        return xr.merge(named, compat="override", join="exact")
    stacked = xr.concat(
        [first, *others],
        "field",
        data_vars="all",
        coords="minimal",
        compat="override",
        join="exact",
    )
    for kind in stacked:
        stacked[kind].attrs = {
            key: value
            for key, value in first[kind].attrs.items()
            if all(np.array_equal(value, other[kind].attrs.get(key, "")) for other in others)
        }
    coords = field_coords({name: one[described_by] for name, one in maps.items()})
    order = ("regime", "eof", "field", ...)
    return stacked.assign_coords(coords).transpose(*order, missing_dims="ignore")


def field_coords(arrays: Mapping[Hashable, xr.DataArray]) -> dict[Hashable, Any]:
    """What each variable's own attrs said, once several share an array."""
    long_names = [
        attribute(array, "long_name") or attribute(array, "standard_name").replace("_", " ")
        for array in arrays.values()
    ]
    return {
        "field": np.array(list(map(str, arrays)), object),
        "units": ("field", np.array(list(map(units_of, arrays.values())), object)),
        "long_name": ("field", np.array(long_names, object)),
    }
