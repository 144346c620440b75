"""Putting a field on another's grid, when they differ only in names, order and convention."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Hashable

import numpy as np
import xarray as xr

from xr_regimes.metadata import LATITUDE, LONGITUDE, attribute, candidates, plain_name, words
from xr_regimes.regimes.labels import as_slice

_LEVEL_NAMES = words("level lev plev pressure pressure_level depth deptht zlev z height")
_UNIT_SPELLINGS = (
    (r"^(deg(rees?)?[ _]?)?(k|kelvins?)$", "k"),
    (r"^(°|deg(rees?)?[ _]?)?(c|celsius|centigrade)$", "degc"),
    (r"met(er|re)s?", "m"),
    (r"sec(ond)?s?", "s"),
    (r"percent", "%"),
    (r"\*\*|\^", ""),
    (r"/\s*([a-z]+)(\d)", r"\1-\2"),
    (r"/\s*([a-z]+)", r"\1-1"),
    (r"[\s*]|\.(?=[a-z])", ""),
)


def same_units(first: str, second: str) -> bool:
    """Whether two spellings name one unit. An absent unit contradicts nothing."""
    first, second = first.lower(), second.lower()
    for pattern, replacement in _UNIT_SPELLINGS:
        first, second = (re.sub(pattern, replacement, text) for text in (first, second))
    return first == second or not first or not second


def on_grid(
    field: xr.DataArray,
    grid: xr.DataArray,
    what: str,
    *,
    keep: Collection[Hashable] = (),
    broadcast: bool = False,
) -> xr.DataArray:
    """``field`` on ``(*keep, *grid.dims)`` with cells in the grid's order; else an error.

    With ``broadcast``, the field may lack some of the grid's dimensions.
    """
    field = _with_names_of(field, grid)
    spare = [dim for dim in field.dims if dim not in (*keep, *grid.dims)]
    field = field.squeeze([dim for dim in spare if field.sizes[dim] == 1])
    space = {dim: size for dim, size in field.sizes.items() if dim not in keep}
    expected = {dim: size for dim, size in grid.sizes.items() if dim in space or not broadcast}
    if space != expected:
        raise _another_grid(what, f"its dimensions are {space}, not {dict(grid.sizes)}")
    indexed = [dim for dim in space if dim in field.coords and dim in grid.coords]
    for dim in indexed:
        positions = _positions(field[dim], grid[dim])
        if positions is None:
            theirs, ours = (_extent(array[dim]) for array in (field, grid))
            raise _another_grid(what, f"its {dim!r} runs {theirs}, not {ours}")
        field = field.isel({dim: as_slice(positions)})
    _check_level(field, grid, what)
    field = _oriented(field, grid, [dim for dim in space if dim not in indexed], what)
    missing = {dim: size for dim, size in grid.sizes.items() if dim not in space}
    if missing:
        field = field.drop_vars(missing, errors="ignore").expand_dims(missing)
    return field.transpose(*keep, *grid.dims)


def _another_grid(what: str, reason: str) -> ValueError:
    return ValueError(
        f"{what} is on another grid: {reason}. Select the same cells, or regrid it, for example "
        "with interp_like."
    )


def _extent(coord: xr.DataArray) -> str:
    return f"from {coord.values[0]} to {coord.values[-1]}"


def _with_names_of(field: xr.DataArray, grid: xr.DataArray) -> xr.DataArray:
    names = {plain_name(name): name for name in (*field.dims, *field.coords)}
    renames = {names.get(plain_name(name)): name for name in (*grid.dims, *grid.coords)}
    for quantity in (LATITUDE, LONGITUDE):
        theirs, ours = (candidates(array.coords.variables, quantity) for array in (field, grid))
        if len(theirs) == len(ours) == 1:
            renames[theirs[0]] = ours[0]
    taken = {*field.dims, *field.coords}
    return field.rename({old: new for old, new in renames.items() if old and new not in taken})


def _positions(theirs: xr.DataArray, ours: xr.DataArray) -> np.ndarray | None:
    """Where each of our coordinate values lies among theirs, to within float32 rounding."""
    values, wanted = theirs.values, ours.values
    if np.array_equal(values, wanted):
        return np.arange(ours.size)
    if not (values.dtype.kind in "iuf" and wanted.dtype.kind in "iuf"):
        values, wanted = values.astype(str), wanted.astype(str)
        is_same = np.array_equal(np.sort(values), np.sort(wanted))
    else:
        values, wanted = values.astype(float), wanted.astype(float)
        steps = np.diff(np.unique(wanted))
        tolerance = 0.01 * steps.min() if steps.size else 1e-4
        if candidates({ours.name: ours}, LONGITUDE):
            values, wanted = (values + tolerance) % 360, (wanted + tolerance) % 360
        is_same = bool((np.abs(np.sort(values) - np.sort(wanted)) <= tolerance).all())
    return np.argsort(values)[np.argsort(np.argsort(wanted))] if is_same else None


def _check_level(field: xr.DataArray, grid: xr.DataArray, what: str) -> None:
    for name, ours in grid.coords.items():
        is_level = plain_name(name) in _LEVEL_NAMES or attribute(ours, "axis").upper() == "Z"
        if is_level and name in field.coords and ours.ndim == field[name].ndim == 0:
            theirs = field[name]
            if _positions(*(xr.DataArray(np.ravel(c.values)) for c in (theirs, ours))) is None:
                raise _another_grid(what, f"its {name!r} is {theirs.values}, not {ours.values}")


def _oriented(
    field: xr.DataArray, grid: xr.DataArray, unindexed: list[Hashable], what: str
) -> xr.DataArray:
    """Dimensions without an index, reversed where that makes the cells' positions agree."""
    names = [
        name
        for quantity in (LATITUDE, LONGITUDE)
        for name in candidates(grid.coords.variables, quantity)
        if name in field.coords and name not in grid.dims and grid[name].ndim
        if set(field[name].dims) == set(grid[name].dims)
    ]
    for steps in itertools.product((1, -1), repeat=len(unindexed)):
        directions = zip(unindexed, steps, strict=True)
        turned = field.isel({dim: slice(None, None, step) for dim, step in directions})
        gaps = [(turned[name].variable - grid[name].variable + 180) % 360 - 180 for name in names]
        if not any((abs(gap) > 1e-3).any() for gap in gaps):
            return turned
    raise _another_grid(what, f"its cells lie at other {' and '.join(map(repr, names))}")
