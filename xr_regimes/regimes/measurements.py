"""The variables that vary in time: fields, and plain series such as a climate index."""

from __future__ import annotations

from collections.abc import Hashable

import xarray as xr

from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.variables import Names, as_dataset, select_fields, unpacked

_POINT = "__point__"


def measurements(obj: Labelled, dims: tuple[Hashable, ...], var: Names = None) -> xr.Dataset:
    """What ``select_fields`` would choose along ``dims`` if a series needed no second dimension."""
    first = obj.isel(dict.fromkeys(dims, slice(1)))
    names = list(select_fields(first.expand_dims(_POINT), var, dims)[0].data_vars)
    return unpacked(as_dataset(obj)[names])
