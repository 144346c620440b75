"""Putting a field on the cells of another, when both come from one grid."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
import xarray as xr

from xr_regimes.metadata import LATITUDE, LONGITUDE, candidates
from xr_regimes.regimes.labels import as_slice

_DEGREES_TOLERANCE = 1e-3


def on_cells_of(
    field: xr.DataArray, template: xr.DataArray, space: tuple[Hashable, ...], subject: str
) -> xr.DataArray:
    """``field`` at the template's cells along ``space``, in their order; nothing is interpolated.

    Axes may be reversed, longer, rounded to float32, or in the other convention of longitude.
    ``subject`` is what errors call the field.
    """
    longitudes = candidates(template.coords, LONGITUDE)
    for dim in space:
        if dim not in field.dims:
            raise _other_grid(subject, f"it has {field.dims}, without {dim!r}")
        if dim in field.indexes and dim in template.indexes:
            positions = _positions(field[dim], template[dim], is_longitude=dim in longitudes)
            if (positions < 0).any():
                raise _other_grid(
                    subject, f"it lacks {dim} {template[dim].values[positions < 0][0]}"
                )
            field = field.isel({dim: as_slice(positions)})
        elif field.sizes[dim] != template.sizes[dim]:
            lengths = f"{field.sizes[dim]}, not {template.sizes[dim]}"
            raise _other_grid(subject, f"{dim!r} has length {lengths}")
    for name in (*longitudes, *candidates(template.coords, LATITUDE)):
        if name in field.coords and all(
            _is_loaded_on(space, grid[name]) for grid in (field, template)
        ):
            apart = _wrapped((field[name].variable - template[name].variable).values)
            if (abs(apart) > _DEGREES_TOLERANCE).any():
                raise _other_grid(subject, f"its {name!r} differs")
    return field


def _is_loaded_on(space: tuple[Hashable, ...], coord: xr.DataArray) -> bool:
    return coord.chunks is None and coord.ndim > 0 and set(coord.dims) <= set(space)


def _positions(had: xr.DataArray, wanted: xr.DataArray, *, is_longitude: bool) -> np.ndarray:
    """Where each wanted value is in ``had``; -1 if nowhere."""
    if np.array_equal(had, wanted):
        return np.arange(had.size)
    is_numeric = had.dtype.kind in "iuf" and wanted.dtype.kind in "iuf"
    if not is_numeric:
        where = {value: at for at, value in enumerate(had.values.tolist())}
        return np.array([where.get(value, -1) for value in wanted.values.tolist()])
    have, want = had.values.astype(np.float64), wanted.values.astype(np.float64)
    tolerance = 4 * np.finfo(np.float32).eps * (360 if is_longitude else np.abs(want).max())
    if is_longitude:
        have, want = (have + tolerance * 2) % 360, (want + tolerance * 2) % 360
    order = np.argsort(have, kind="stable")
    found = order[np.searchsorted(have[order], want - tolerance).clip(max=have.size - 1)]
    return np.where(np.abs(have[found] - want) <= tolerance, found, -1)


def _wrapped(degrees: np.ndarray) -> np.ndarray:
    return (degrees + 180) % 360 - 180


def _other_grid(subject: str, reason: str) -> ValueError:
    return ValueError(
        f"{subject} is on another grid: {reason}. Regrid it first, for example with interp_like."
    )
