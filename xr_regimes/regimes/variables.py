"""Choosing the variables that are fields, and screening their values."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import xarray as xr

from xr_regimes.checks import warn
from xr_regimes.metadata import LATITUDE, LONGITUDE, Quantity, attribute, candidates, words
from xr_regimes.numerics.fills import without_fills
from xr_regimes.regimes.axes import Labelled, sample_dims

Names = Hashable | Iterable[Hashable] | None

UNNAMED = "data"
CELL_AREA = Quantity(
    standard_names=("cell_area",),
    names=words("area areacello areacella cell_area tarea area_t e1e2t gridcell_area"),
)

_NOT_A_FIELD = re.compile(
    r"(^|[_\W])(bnds?|bounds?|vertices|mask|flags?|qc|quality|counts?|counter|nobs|n_obs|num_obs"
    r"|time_?step)($|[_\W])",
    re.IGNORECASE,
)
_PACKING = {"scale_factor", "add_offset", "_FillValue", "missing_value"}
# These describe the stored values or name other variables, so they are false of derived fields.
_STALE_ATTRS = _PACKING | {
    *words("valid_min valid_max valid_range actual_range unpacked_valid_range bounds climatology"),
    *words("cell_measures grid_mapping ancillary_variables coordinates _ChunkSizes _Unsigned"),
}


def as_dataset(obj: Labelled) -> xr.Dataset:
    """A Dataset either way; an unnamed DataArray is called ``UNNAMED``."""
    if isinstance(obj, xr.Dataset):
        return obj
    if not isinstance(obj, xr.DataArray):
        raise TypeError(f"Expected an xarray Dataset or DataArray, not {type(obj).__name__}.")
    return obj.to_dataset(name=UNNAMED if obj.name is None or obj.name in obj.coords else obj.name)


def select_fields(
    obj: Labelled, var: Names = None, dim: Names = None
) -> tuple[xr.Dataset, tuple[Hashable, ...]]:
    """The variables to work on, unpacked, and their sample dimensions with time last."""
    dataset = as_dataset(obj)
    if var is None and isinstance(obj, xr.Dataset):
        names = _default_names(dataset, dim)
    else:
        names = _named(dataset, list(dataset.data_vars) if var is None else var)
    fields = dataset[names]
    dims = sample_dims(fields, dim)
    for name, field in fields.data_vars.items():
        check_real(name, field)
        if field.sizes.get("expver", 1) > 1:
            raise ValueError(
                f"{name!r} is split along 'expver' into final and preliminary ERA5 data, which "
                "would count as two grids. Join them: "
                "ds.isel(expver=0).combine_first(ds.isel(expver=1))."
            )
        if not set(dims) < set(field.dims):
            raise ValueError(
                f"{name!r} has dimensions {field.dims}, but a field needs {dims} and at least one "
                "more. Choose others with var= or dim=, or add one with expand_dims."
            )
        if field.size == 0:
            raise ValueError(f"{name!r} is empty: {dict(field.sizes)}. Check the selection.")
    return unpacked(fields), dims


def check_real(name: Hashable, field: xr.DataArray) -> None:
    """Refuse complex numbers, text and the like."""
    if field.dtype.kind not in "iufb":
        raise TypeError(f"{name!r} holds {field.dtype} values. Choose a variable of real numbers.")


def _named(dataset: xr.Dataset, var: Names) -> list[Hashable]:
    names = [var] if isinstance(var, str) or not isinstance(var, Iterable) else list(var)
    if not names or not set(names) <= set(dataset.data_vars):
        raise ValueError(f"var must be among {list(dataset.data_vars)}, not {var!r}.")
    return list(dict.fromkeys(names))


def _default_names(dataset: xr.Dataset, dim: Names) -> list[Hashable]:
    dims = sample_dims(dataset, dim)
    described = {
        owner.attrs.get(key, owner.encoding.get(key))
        for owner in dataset.variables.values()
        for key in ("bounds", "climatology")
    }
    for quantity in (LATITUDE, LONGITUDE, CELL_AREA):
        described.update(candidates(dataset.variables, quantity))
    usable = [
        name
        for name, variable in dataset.data_vars.items()
        if variable.dtype.kind in "iuf" and name not in described and not _is_flag(name, variable)
    ]
    names = [name for name in usable if set(dims) < set(dataset[name].dims)]
    if not names:
        raise ValueError(
            f"No usable variable: a field is numeric and has {dims} and at least one more "
            f"dimension. Found { ({n: v.dims for n, v in dataset.data_vars.items()}) }. "
            "Choose with var= and dim=."
        )
    return names


def _is_flag(name: Hashable, variable: xr.DataArray) -> bool:
    standard_name = attribute(variable, "standard_name")
    return bool(
        attribute(variable, "flag_values", "flag_masks", "flag_meanings")
        or standard_name.endswith(("_flag", "_mask", "number_of_observations"))
        or _NOT_A_FIELD.search(str(name))
    )


def unpacked(dataset: xr.Dataset) -> xr.Dataset:
    """With the packing and declared fills applied, for files opened without decoding."""
    packed = {n: v.variable for n, v in dataset.data_vars.items() if _PACKING & set(v.attrs)}
    if not packed:
        return dataset
    decoded = xr.decode_cf(xr.Dataset(packed), decode_times=False, decode_timedelta=False)
    return dataset.assign({name: decoded[name].variable for name in packed})


def screened(field: xr.DataArray) -> xr.DataArray:
    """The field with NaN for undeclared fills. Lazy data stay lazy, and are judged by chunk."""
    if field.chunks is None:
        return field.copy(deep=False, data=screened_values(field.values, field.name))
    return field.copy(deep=False, data=screened_chunks(field.data, field.name))


def screened_chunks(array: Any, name: Hashable) -> Any:
    """A dask array with NaN for the undeclared fills of each chunk."""
    array = array.astype(np.result_type(array.dtype, np.float32))
    return array.map_blocks(screened_values, name, meta=array._meta)


def screened_values(values: np.ndarray, name: Hashable) -> np.ndarray:
    """An array with NaN for undeclared fills; the same array if it has none."""
    values, fills = without_fills(values)
    if fills:
        listed = " and ".join(f"{fill:g}" for fill in fills)
        warn(f"{name!r} holds {listed}, an undeclared fill value; treating it as missing.")
    return values


def portable_attrs(attrs: dict) -> dict:
    """The attrs that stay true of a derived field, and that netCDF and Zarr can both hold."""
    return {
        key: value
        for key, value in attrs.items()
        if key not in _STALE_ATTRS and (isinstance(value, str) or _is_numbers(value))
    }


def _is_numbers(value: object) -> bool:
    if isinstance(value, list | tuple | np.ndarray):
        return np.ndim(value) == 1 and len(value) > 1 and all(map(_is_numbers, value))
    return isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)


def portable_coords(obj: Labelled, dims: Iterable[Hashable]) -> dict[Hashable, xr.Variable]:
    """Loaded copies of the coordinates on these dimensions, free of the source file's encoding."""
    dims = set(dims)
    coords = {}
    for name, coord in obj.coords.variables.items():
        is_stacked = (
            name in obj.dims and len(obj.xindexes.get_all_coords(name, errors="ignore")) > 1
        )
        if set(coord.dims) <= dims and not is_stacked:
            values = np.array(coord.values, dtype=object if coord.dtype.kind in "UT" else None)
            if coord.dtype.kind == "S":
                values = np.char.decode(values).astype(object)
            coords[name] = xr.Variable(coord.dims, values, portable_attrs(coord.attrs))
    return coords
