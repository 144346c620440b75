"""Reading a result back: its method, its maps, and data in its metric."""

from __future__ import annotations

import json
from collections.abc import Hashable
from typing import Any

import numpy as np
import xarray as xr

from xr_regimes.metadata import units_of
from xr_regimes.numerics.fields import operations as ops
from xr_regimes.provenance import FORMAT_VERSION
from xr_regimes.regimes.axes import Labelled, sample_dims
from xr_regimes.regimes.grids import on_grid, same_units
from xr_regimes.regimes.labels import align_samples, label_dims, labels_of
from xr_regimes.regimes.methods import METHODS, Method, from_arguments
from xr_regimes.regimes.record import Record, build_record
from xr_regimes.regimes.variables import as_dataset, check_real, select_fields, unpacked


class Stored:
    """A fit's result, fresh or reloaded from a file."""

    def __init__(self, result: Labelled, needed_by: str) -> None:
        is_result = isinstance(result, xr.Dataset) and {"labels", "scale"} <= set(result.variables)
        attrs = (result["labels"].attrs | result.attrs) if is_result else {}
        if not isinstance(result, xr.Dataset) or attrs.get("method") not in METHODS:
            raise TypeError(
                f"{needed_by} needs the whole Dataset that kmeans, som or infomap returned, with "
                "its attrs."
            )
        if attrs["xr_regimes_format"] > FORMAT_VERSION:
            raise ValueError(
                f"This result was saved by xr_regimes {attrs['xr_regimes_version']}; upgrade to it."
            )
        if "regime" not in result.dims:
            raise ValueError(
                f"{needed_by} needs the result's 'regime' dimension. To keep it, select with a "
                "list, as in result.sel(regime=[0])."
            )
        self.result = result
        self.method_name: str = attrs["method"]
        self.parameters: dict[str, Any] = json.loads(attrs["parameters"])
        self.names: list[str] = self.parameters["var"]
        if result.sizes.get("field", 1) != len(self.names):
            raise ValueError(
                f"{needed_by} needs all of the fit's variables, {self.names}. Pass the result "
                "before selecting along 'field'."
            )

    @property
    def method(self) -> Method:
        """The fit's method and parameters, with a random first codebook."""
        return from_arguments(METHODS[self.method_name], self.parameters | {"init": None})

    def has(self, kind: str) -> bool:
        return kind in self.result or f"{self.names[0]}_{kind}" in self.result

    def map(self, kind: str, name: str) -> xr.DataArray:
        """One variable's share of ``centroids``, ``weights``, ``scale`` and the like."""
        array = self.result[kind if kind in self.result else f"{name}_{kind}"]
        if set(array.dims) & set(self.result["labels"].dims):
            raise ValueError(
                f"{array.name!r} has gained a sample dimension, as result.where() causes. Subset "
                "a result with sel or isel instead."
            )
        return array.sel(field=name, drop=True) if "field" in array.dims else array

    def grid(self, name: str) -> xr.DataArray:
        return self.map("weights", name)

    def cells(self, kind: str, name: str) -> np.ndarray:
        """A map's values with the cells flattened along the last axis."""
        grid = self.grid(name)
        values = self.map(kind, name).transpose(..., *grid.dims).values
        return values.reshape((*values.shape[: values.ndim - grid.ndim], grid.size))

    def scale(self, name: str) -> float:
        return float(self.map("scale", name))

    def units(self, name: str) -> str:
        if "field" in self.result.dims:
            return str(self.result["units"].sel(field=name).values)
        return units_of(self.map("centroids", name))

    def conform(self, data: Labelled) -> tuple[xr.Dataset, tuple[Hashable, ...]]:
        """The fit's variables from ``data``, on the fit's grid; and their sample dimensions."""
        fields = self._find_variables(data)
        dims = self._sample_dims(fields)
        conformed = {}
        for name in self.names:
            check_real(name, fields[name])
            if not same_units(units_of(fields[name]), self.units(name)):
                raise ValueError(
                    f"{name!r} is in {units_of(fields[name])!r}, but the fit was in "
                    f"{self.units(name)!r}. Convert it, and set its units attribute."
                )
            conformed[name] = on_grid(fields[name], self.grid(name), repr(name), keep=dims).variable
        coords = {n: c for n, c in fields.coords.variables.items() if set(c.dims) <= set(dims)}
        return xr.Dataset(conformed, coords), dims

    def _find_variables(self, data: Labelled) -> xr.Dataset:
        dataset = as_dataset(data)
        by_case = {str(name).lower(): name for name in dataset.data_vars}
        found = [name if name in dataset else by_case.get(name.lower()) for name in self.names]
        if found == [None]:  # a lone field is unambiguous under any name
            only = dataset if len(dataset.data_vars) == 1 else select_fields(dataset)[0]
            found = list(only.data_vars)
        if None in found or len(found) != len(self.names):
            raise ValueError(
                f"The fit used {self.names}, but the data hold {list(dataset.data_vars)}. "
                "Pass the same variables, prepared in the same way."
            )
        return unpacked(dataset[found]).rename(dict(zip(found, self.names, strict=True)))

    def _sample_dims(self, fields: xr.Dataset) -> tuple[Hashable, ...]:
        """The fit's own that the data have, and their time and ensemble under any name."""
        space = {dim for name in self.names for dim in self.grid(name).dims}
        named = [dim for dim in fields.dims if dim in self.parameters["dim"]]
        try:
            usual = [dim for dim in sample_dims(fields) if dim not in space]
        except ValueError:  # a single snapshot, or samples with a name of their own
            usual = []
        return (*(dim for dim in named if dim not in usual), *usual)

    def labelled_record(
        self, labels: xr.DataArray, fields: xr.Dataset, dtype: type = np.float32
    ) -> tuple[Record, np.ndarray]:
        """What :meth:`with_labels` gave as a record in the fit's metric, and a label per row."""
        record = self.in_eofs(self.record(fields, label_dims(labels), dtype))
        return record, labels.transpose(*record.dims).values.ravel()[record.rows]

    def with_labels(self, data: Labelled) -> tuple[xr.DataArray, xr.Dataset]:
        """The labels, and the data on the fit's grid, at the times that both have."""
        labels, (fields, dims) = labels_of(self.result), self.conform(data)
        if len(dims) != labels.ndim:
            raise ValueError(
                f"The labels run over {labels.dims}, but the data over {dims}. Select the same "
                "snapshots in both."
            )
        return align_samples(labels, fields)

    def record(self, fields: xr.Dataset, dims: tuple, dtype: type = np.float32) -> Record:
        """Conformed fields with the fit's weights and scales."""
        weights: dict = {name: self.cells("weights", name) for name in self.names}
        scales: dict = {name: self.scale(name) for name in self.names}
        return build_record(
            fields, dims, weights, self.parameters["gaps"], scales=scales, dtype=dtype
        )

    def in_eofs(self, record: Record) -> Record:
        """The record in the fit's EOFs, if it has any."""
        if not self.has("eofs"):
            return record
        eofs = np.hstack(
            [self.cells("eofs", str(p.name))[:, p.columns.source] for p in record.parts]
        )
        return record.in_eofs(record.matrix.run(ops.products(eofs))[0], eofs)
