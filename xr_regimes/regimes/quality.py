"""How well each snapshot sits in its regime."""

from __future__ import annotations

import numpy as np
import xarray as xr

from xr_regimes.numerics.fields.silhouette import check_size, silhouettes
from xr_regimes.provenance import provenance
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.stored import Stored


def silhouette(result: Labelled, data: Labelled, progress: bool | None) -> xr.DataArray:
    """Each snapshot's silhouette in the fit's metric."""
    stored = Stored(result, "silhouette")
    labels, fields = stored.with_labels(data)
    check_size(labels.size)
    record, by_row = stored.labelled_record(labels, fields)
    if np.unique(by_row[by_row >= 0]).size < 2:
        raise ValueError(
            "A silhouette compares regimes, and these snapshots are in fewer than two. Fit more "
            "regimes, or pass a longer record."
        )
    values = silhouettes(record.matrix, [by_row], progress)[0]
    series = record.series(values, np.nan, long_name="silhouette", **provenance("silhouette"))
    return series.transpose(*labels.dims).rename("silhouette")
