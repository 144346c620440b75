"""How common each regime is, and which regimes a figure has room for."""

from __future__ import annotations

import numpy as np
import xarray as xr
from matplotlib.patches import Patch

from xr_regimes.plotting.colors import NO_REGIME, POOLED, regime_color
from xr_regimes.regimes.labels import labels_of, n_regimes

# Up to MOST_WHOLE regimes are all shown; of more, the LARGEST.
MOST_WHOLE = 30
LARGEST = 10


def with_dims(array: xr.DataArray, *dims: str) -> xr.DataArray:
    """The array with those of these dimensions put back that selecting one value has dropped."""
    return array.expand_dims([dim for dim in dims if dim in array.coords and dim not in array.dims])


def frequencies(result: xr.Dataset) -> xr.DataArray:
    """Each regime's share of the snapshots, recounted if the record has been cut since the fit."""
    labels, numbers = labels_of(result), np.atleast_1d(result["regime"].values)
    counts = np.bincount(labels.values[labels.values >= 0], minlength=n_regimes(labels))
    if np.array_equal(counts[numbers], np.atleast_1d(result["counts"].values)):
        shares = np.atleast_1d(result["frequency"].values)
    else:
        shares = counts[numbers] / max(counts.sum(), 1)
    return xr.DataArray(shares, {"regime": numbers})


def largest(sizes: np.ndarray, most: int | None = None) -> np.ndarray:
    """Positions of the regimes to show, in their own order."""
    if most is None:
        most = len(sizes) if len(sizes) <= MOST_WHOLE else LARGEST
    return np.sort(np.argsort(-np.nan_to_num(sizes), kind="stable")[:most])


def swatches(shown: np.ndarray, n_pooled: int = 0, *, unlabelled: bool = False) -> list[Patch]:
    """Legend entries for the regimes shown, the rest together, and snapshots in none."""
    entries = [Patch(color=regime_color(number), label=str(number)) for number in shown]
    entries += [Patch(color=POOLED, label=f"{n_pooled} others")] * (n_pooled > 0)
    return entries + [Patch(color=NO_REGIME, label="none")] * unlabelled
