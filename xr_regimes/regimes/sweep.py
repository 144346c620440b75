"""Choosing the number of regimes by the silhouette."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from xr_regimes.checks import warn
from xr_regimes.numerics.fields import silhouette
from xr_regimes.numerics.progress import progress_bar
from xr_regimes.provenance import provenance
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.fits import Options, parameters, prepare
from xr_regimes.regimes.methods import METHODS, EmptyGraphError, Method, from_arguments
from xr_regimes.regimes.record import Record
from xr_regimes.regimes.result import describe
from xr_regimes.regimes.variables import select_fields

_METHOD_OF = {"k": "kmeans", "shape": "som", "thr": "infomap"}


def chosen_candidates(k: Any, shape: Any, thr: Any) -> tuple[str, str, list]:
    """The method to sweep, the argument that varies, and its values."""
    given = {key: v for key, v in {"k": k, "shape": shape, "thr": thr}.items() if v is not None}
    if len(given) == 1:
        ((key, values),) = given.items()
        if isinstance(values, Iterable) and (values := list(getattr(values, "values", values))):
            return _METHOD_OF[key], key, values
    raise ValueError(
        "Give the candidates as exactly one of k=range(2, 10), shape=[(1, 2), (2, 2)] or "
        f"thr=[1.0, 1.27], not {given}."
    )


def sweep(
    name: str, obj: Labelled, key: str, candidates: list, arguments: Mapping[str, Any]
) -> xr.Dataset:
    """Silhouette, inertia and number of regimes for each candidate."""
    options = from_arguments(Options, arguments)
    methods = [from_arguments(METHODS[name], {**arguments, key: value}) for value in candidates]
    methods.sort(key=lambda method: np.prod(getattr(method, key)))
    by_name = {_name(getattr(method, key)): method for method in methods}
    fields, dims = select_fields(obj, options.var, options.dim)
    silhouette.check_size(math.prod(fields.sizes[dim] for dim in dims))
    record = prepare(obj, methods[0], options)
    fits: list[tuple[np.ndarray, float]] = []
    with progress_bar("Candidates", len(by_name), options.progress) as bar:
        for method in by_name.values():
            fits.append(_fit(record, method, options, is_first=not fits))
            bar.update()
    labellings, inertias = zip(*fits, strict=True)
    values = silhouette.silhouettes(record.matrix, labellings, options.progress)
    scores = np.ma.masked_invalid(values).mean(axis=1).filled(np.nan)
    if np.isnan(scores).all():
        raise ValueError("No candidate gives the two regimes that a silhouette needs. Add others.")
    dim = "grid" if key == "shape" else key
    names = np.array(list(by_name), object if key == "shape" else None)
    settings = parameters(record, methods[0], options) | {key: list(by_name), "fit": name}
    return xr.Dataset(
        {
            "silhouette": (dim, scores, {"long_name": "mean silhouette"}),
            "inertia": (dim, list(inertias), {"long_name": "within-regime sum of squares"}),
            "n_regimes": (dim, [np.unique(labels[labels >= 0]).size for labels in labellings]),
            "best": ((), names[np.nanargmax(scores), ...], {"long_name": "highest silhouette"}),
            "knee": ((), names[knee(scores), ...], {"long_name": "last before the sharp fall"}),
        },
        {dim: names},
        provenance("sweep", **settings),
    )


def _name(value: Any) -> Any:
    return "x".join(map(str, value)) if np.ndim(value) else value


def _fit(
    record: Record, method: Method, options: Options, is_first: bool
) -> tuple[np.ndarray, float]:
    try:
        outcome = method.label(record, options.seed, False)
    except EmptyGraphError:
        if is_first:  # higher thresholds can only be emptier
            raise
        return np.full(record.rows.size, -1), np.nan
    if outcome.squared is None:
        return outcome.labels, np.nansum(describe(record, outcome).squared)
    return outcome.labels, outcome.squared.sum() / record.unit**2


def knee(scores: np.ndarray) -> int:
    """Of the falls at least half the largest, the start of the one that most exceeds the last.

    The first fall has none before it, and so exceeds it by 0.
    """
    scored = np.flatnonzero(~np.isnan(scores))
    falls = -np.diff(scores[scored])
    if not (falls > 0).any():
        warn("The silhouette never falls, so there is no knee; giving the last candidate.")
        return int(scored[-1])
    sharpness = np.where(falls >= falls.max() / 2, np.diff(falls, prepend=falls[0]), -np.inf)
    return int(scored[sharpness.argmax()])
