"""The fields of a result, sorted into the sets of panels that show them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import xarray as xr

from xr_regimes.checks import warn
from xr_regimes.metadata import attribute
from xr_regimes.plotting.shares import with_dims
from xr_regimes.plotting.surfaces import drawn_dims, positions
from xr_regimes.plotting.text import axis_label, name_text, value_text
from xr_regimes.vectors import vector_pairs

MOST_LAYERS = 4

Fields = dict[str, xr.DataArray]


class Layer(NamedTuple):
    """What one set of panels shows. Every array has ``regime`` and the drawn dimensions."""

    field: xr.DataArray
    vector: tuple[xr.DataArray, ...] | None = None
    significant: xr.DataArray | None = None

    def of_regimes(self, numbers: np.ndarray) -> Layer:
        vector = self.vector and tuple(part.sel(regime=numbers) for part in self.vector)
        return Layer(self.field.sel(regime=numbers), vector, self.significant)

    @property
    def is_map(self) -> bool:
        return self.field.ndim == 3 or positions(self.field) is not None

    @property
    def label(self) -> str:
        level = self.field.attrs.get("level")
        return axis_label(self.field) + (f"\n{level}" if level else "")


def fields_of(obj: xr.Dataset | xr.DataArray, kind: str) -> Fields:
    """Each variable's ``centroids`` or the like, whether they are stacked or stored apart."""
    if isinstance(obj, xr.Dataset) and kind not in obj:
        suffix = f"_{kind}"
        names = [str(name) for name in obj.data_vars if str(name).endswith(suffix)]
        return {n.removesuffix(suffix): obj[n].rename(n.removesuffix(suffix)) for n in names}
    array = obj[kind] if isinstance(obj, xr.Dataset) else obj
    if "field" not in array.coords:
        return {kind: array}
    array = with_dims(array, "field")
    fields = {}
    for name in array["field"].values:
        part = array.sel(field=name)
        attrs = {key: str(part[key].values) for key in ("units", "long_name") if key in part.coords}
        fields[str(name)] = part.drop_vars(["field", *attrs]).rename(name).assign_attrs(attrs)
    return fields


def as_anomalies(fields: Fields, means: Fields) -> Fields:
    """The fields less the record's mean."""
    if not means:
        raise ValueError("anomaly=True needs the mean field: plot from the whole result of a fit.")
    return {
        name: (field - means[name]).assign_attrs(
            field.attrs, long_name=f"{name_text(field).removesuffix(' anomaly')} anomaly"
        )
        for name, field in fields.items()
    }


def layers_of(fields: Fields, var: str | Iterable[str] | None, significant: Fields) -> list[Layer]:
    """A layer for each variable. A vector's arrows go over the one scalar, or over its speed."""
    if var is not None:
        names = [var] if isinstance(var, str) else list(var)
        if not (names and set(names) <= set(fields)):
            raise ValueError(f"var must be among {list(fields)}, not {var!r}.")
        fields = {name: fields[name] for name in names}
    fields = {name: _first_level(field) for name, field in fields.items()}
    marks = {name: _first_level(mark) for name, mark in significant.items()}
    scalars = {name: Layer(field, None, marks.get(name)) for name, field in fields.items()}
    vectors = []
    for pair in vector_pairs(xr.Dataset({n: ((), 0, f.attrs) for n, f in fields.items()})):
        u, v = (scalars[str(name)] for name in pair)
        if u.field.dims == v.field.dims and _points_east(u.field):
            vectors.append(_speed(u, v))
            del scalars[str(pair[0])], scalars[str(pair[1])]
    layers = [*scalars.values(), *vectors]
    if len(scalars) == len(vectors) == 1 and layers[0].field.dims == layers[1].field.dims:
        return [layers[0]._replace(vector=layers[1].vector)]
    if len(layers) > MOST_LAYERS:
        warn(f"Drawing {MOST_LAYERS} of the {len(fields)} variables. Choose others with var=.")
    return layers[:MOST_LAYERS]


def _points_east(u: xr.DataArray) -> bool:
    """Whether a component surely points east. On a bent grid it may follow the grid's lines."""
    if (found := positions(u)) is None:
        return False
    lon, named = found[0], f"{u.name} {name_text(u)} {attribute(u, 'standard_name')}".lower()
    is_straight = lon.ndim == 1 or any(lon.std([dim]).max() < 1e-3 for dim in lon.dims)
    return is_straight or "eastward" in named or "zonal" in named


def _speed(u: Layer, v: Layer) -> Layer:
    name = f"speed of the {'anomalous' if 'anomal' in name_text(u.field) else 'mean'} flow"
    attrs = {key: u.field.attrs[key] for key in ("units", "Unit", "level") if key in u.field.attrs}
    speed = u.field.copy(data=np.hypot(u.field.values, v.field.values))
    speed.attrs = attrs | {"long_name": name}
    marks = (
        None if u.significant is None or v.significant is None else u.significant | v.significant
    )
    return Layer(speed, (u.field, v.field), marks)


def _first_level(field: xr.DataArray) -> xr.DataArray:
    """The field at the first of any levels, which the attr ``level`` then names."""
    field = with_dims(field, "regime")
    others = [dim for dim in field.dims if dim not in ("regime", *drawn_dims(field))]
    level = ", ".join(value_text(field[dim][0]) for dim in others)
    return field.isel(dict.fromkeys(others, 0)).compute().assign_attrs(level=level)
