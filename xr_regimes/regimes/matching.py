"""Renumbering one fit's regimes after another's."""

from __future__ import annotations

import numpy as np
import xarray as xr
from scipy.optimize import linear_sum_assignment

from xr_regimes.numerics.fields.overlap import jaccard_matrix
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.grids import on_grid, same_units
from xr_regimes.regimes.labels import align_samples, labels_of, n_regimes, regime_numbers
from xr_regimes.regimes.stored import Stored

_WHEN_EMPTY = {"counts": 0, "frequency": 0, "row": -1, "col": -1, "regime_name": ""}


def match(obj: Labelled, other: Labelled) -> Labelled:
    """``obj`` with each regime under the number of its partner in ``other``."""
    labels = labels_of(obj)
    cost = _cost(obj, other)
    count = max(cost.shape)
    ours, theirs = linear_sum_assignment(cost)
    numbers = np.full(len(cost) + 1, -1, np.int32)  # the last entry serves the label -1
    numbers[ours] = theirs
    unpaired = np.setdiff1d(np.arange(len(cost)), ours)
    numbers[unpaired] = np.setdiff1d(np.arange(count), theirs)[: unpaired.size]
    renumbered = labels.copy(data=numbers[labels.values]).assign_attrs(n_regimes=count)
    if isinstance(obj, xr.DataArray):
        return renumbered
    result = obj.assign(labels=renumbered)
    if "regime" not in result.coords:
        return result
    if "regime" not in result.dims:
        return result.assign_coords(regime=int(numbers[regime_numbers(obj)[0]]))
    result = result.assign_coords(regime=numbers[regime_numbers(obj)].astype(np.int64))
    return result.reindex(regime=np.arange(count), fill_value=_WHEN_EMPTY)


def _cost(obj: Labelled, other: Labelled) -> np.ndarray:
    ours, theirs = labels_of(obj), labels_of(other)
    shape = n_regimes(ours), n_regimes(theirs)
    try:
        ours, theirs = align_samples(ours, theirs)
    except ValueError:
        if isinstance(obj, xr.DataArray) or isinstance(other, xr.DataArray):
            raise
        return _centroid_distances(Stored(obj, "match"), Stored(other, "match"), shape)
    return -jaccard_matrix(ours.values.ravel(), theirs.transpose(*ours.dims).values.ravel(), *shape)


def _centroid_distances(ours: Stored, theirs: Stored, shape: tuple[int, int]) -> np.ndarray:
    """Squared, in our metric, over the cells that both fits have. Empty regimes pair last."""
    their_names = theirs.names if len(ours.names) == len(theirs.names) == 1 else ours.names
    if not set(their_names) <= set(theirs.names):
        raise ValueError(
            f"The fits share no time, and their variables differ: {ours.names} and "
            f"{theirs.names}. Fit the same variables, or overlapping periods."
        )
    squared = 0
    for name, their_name in zip(ours.names, their_names, strict=True):
        if not same_units(ours.units(name), theirs.units(their_name)):
            raise ValueError(
                f"The centroids of {name!r} are in {ours.units(name)!r} and "
                f"{theirs.units(their_name)!r}. Fit both in the same units."
            )
        their_maps = theirs.map("centroids", their_name)
        their_maps = on_grid(their_maps, ours.grid(name), "The other fit", keep=["regime"])
        mean = ours.cells("mean_field", name)
        a, b = ours.cells("centroids", name) - mean, their_maps.values.reshape(-1, mean.size) - mean
        is_shared = np.isfinite(b).any(axis=0) & (ours.cells("weights", name) > 0)
        root = np.sqrt(ours.cells("weights", name)[is_shared]) / ours.scale(name)
        a, b = (np.nan_to_num(maps[:, is_shared]) * root for maps in (a, b))
        squared = squared + (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T
    cost = np.full(shape, 2 * np.max(squared) + 1)
    has_members = [fit.result["counts"].values > 0 for fit in (ours, theirs)]
    numbers = [regime_numbers(fit.result) for fit in (ours, theirs)]
    cost[np.ix_(*numbers)] = np.where(np.outer(*has_members), squared, cost[0, 0])
    return cost
