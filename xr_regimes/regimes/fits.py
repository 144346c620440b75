"""From a user's fields and options to a result."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from xr_regimes.checks import check_choice, check_count
from xr_regimes.numerics.fields.eofs import leading_eofs
from xr_regimes.numerics.progress import counting_passes
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.gaps import GAP_POLICIES
from xr_regimes.regimes.methods import METHODS, Method, from_arguments
from xr_regimes.regimes.record import Record, build_record, grid_of
from xr_regimes.regimes.result import build_result, check_names
from xr_regimes.regimes.variables import Names, as_dataset, select_fields
from xr_regimes.regimes.weights import Weights, cell_weights


@dataclass(frozen=True)
class Options:
    """The keywords that every fit takes."""

    var: Names
    dim: Names
    weights: Weights
    gaps: str
    n_eofs: int | float | None
    seed: int
    progress: bool | None

    def __post_init__(self) -> None:
        check_choice("gaps", self.gaps, GAP_POLICIES)
        check_count("seed", self.seed, least=0)
        is_fraction = isinstance(self.n_eofs, float | np.floating) and 0 < self.n_eofs < 1
        is_count = isinstance(self.n_eofs, numbers.Integral) and self.n_eofs is not True
        if not (self.n_eofs is None or is_fraction or (is_count and self.n_eofs > 0)):
            raise ValueError(
                "n_eofs must be a count of EOFs, or a fraction of variance between 0 and 1, "
                f"not {self.n_eofs!r}."
            )


def fit(name: str, obj: Labelled, arguments: Mapping[str, Any]) -> xr.Dataset:
    """The result of the named method, given all the arguments of its call."""
    method, options = from_arguments(METHODS[name], arguments), from_arguments(Options, arguments)
    with counting_passes(options.progress):
        record = prepare(obj, method, options)
        outcome = method.label(record, options.seed, options.progress)
        return build_result(record, outcome, name, parameters(record, method, options))


def prepare(obj: Labelled, method: Method, options: Options) -> Record:
    """The record that ``method`` works on."""
    fields, dims = select_fields(obj, options.var, options.dim)
    check_names(fields, method.name)
    dtype = method.precision(fields, math.prod(fields.sizes[dim] for dim in dims))
    weights = {
        name: cell_weights(options.weights, field, grid_of(field, dims), as_dataset(obj))
        for name, field in fields.data_vars.items()
    }
    record = build_record(
        fields, dims, weights, options.gaps, dtype=dtype, drop_static=options.var is None
    )
    if options.n_eofs is None:
        return record
    wanted = float(options.n_eofs) if options.n_eofs < 1 else int(options.n_eofs)
    return record.in_eofs(*leading_eofs(record.matrix, wanted, np.random.default_rng(options.seed)))


def parameters(record: Record, method: Method, options: Options) -> dict[str, Any]:
    """The call's arguments as resolved, with arrays named but not copied."""
    given = vars(method) | vars(options)
    given |= {"var": [str(part.name) for part in record.parts], "dim": list(record.dims)}
    del given["progress"]
    return {key: "given" if isinstance(value, Labelled) else value for key, value in given.items()}
