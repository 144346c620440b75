"""How far two labellings of the same snapshots agree."""

from __future__ import annotations

import xarray as xr

from xr_regimes.numerics.fields.overlap import jaccard_matrix
from xr_regimes.provenance import provenance
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.labels import labels_of, n_regimes, paired_labels, regime_coords

_DIMS = ("regime", "other_regime")


def jaccard(obj: Labelled, other: Labelled) -> xr.DataArray:
    """Intersection over union of each regime with each of the other's."""
    ours, theirs = paired_labels(labels_of(obj), labels_of(other))
    sizes = n_regimes(ours), n_regimes(theirs)
    return xr.DataArray(
        jaccard_matrix(ours.values, theirs.values, *sizes),
        regime_coords(**dict(zip(_DIMS, sizes, strict=True))),
        _DIMS,
        name="jaccard",
        attrs={"long_name": "Jaccard index", **provenance("jaccard")},
    )
