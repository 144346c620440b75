"""How far two labellings of the same snapshots agree."""

from __future__ import annotations

import numpy as np
import xarray as xr

from xr_regimes.checks import check_choice, check_count
from xr_regimes.numerics.fields.overlap import jaccard_matrix, overlap_test
from xr_regimes.provenance import provenance
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.labels import (
    described_dataset,
    in_time_order,
    labels_of,
    n_regimes,
    pair_coords,
    paired_labels,
)

_JACCARD = "Jaccard index"


def jaccard(obj: Labelled, other: Labelled) -> xr.DataArray:
    """Intersection over union of each regime with each of the other's."""
    ours, theirs = paired_labels(labels_of(obj), labels_of(other))
    coords = pair_coords(regime=n_regimes(ours), other_regime=n_regimes(theirs))
    matrix = jaccard_matrix(ours.values, theirs.values, n_regimes(ours), n_regimes(theirs))
    attrs = {"long_name": _JACCARD, **provenance("jaccard")}
    return xr.DataArray(matrix, coords, tuple(coords), name="jaccard", attrs=attrs)


def agreement(obj: Labelled, other: Labelled, null: str, n: int, seed: int) -> xr.Dataset:
    """The Jaccard matrix beside what unrelated labels would give, and two overall scores."""
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    null = check_choice("null", null, ("shift", "shuffle"))
    n, seed = check_count("n", n), check_count("seed", seed, least=0)
    ours, theirs = paired_labels(labels_of(obj), labels_of(other))
    sizes = n_regimes(ours), n_regimes(theirs)
    coords = pair_coords(regime=sizes[0], other_regime=sizes[1])
    first, second = in_time_order(ours), in_time_order(ours.copy(data=theirs.values))
    in_both = np.minimum(first, second) >= 0
    if np.count_nonzero(in_both) < 2:
        raise ValueError(
            f"Only {np.count_nonzero(in_both)} snapshot(s) have a regime in both records, too few "
            "for a test. Compare longer records, or use jaccard."
        )
    rng = np.random.default_rng(seed)
    observed, baseline, p_value = overlap_test(first, second, sizes, null == "shift", n, rng)
    both = first[in_both], second[in_both]
    described = {
        "jaccard": (observed, _JACCARD),
        "baseline": (baseline, f"mean {_JACCARD} of unrelated labels"),
        "p_value": (p_value, f"chance of so high a {_JACCARD} with unrelated labels"),
        "ari": (adjusted_rand_score(*both), "adjusted Rand index"),
        "nmi": (normalized_mutual_info_score(*both), "normalized mutual information"),
    }
    return described_dataset(described, coords, provenance("agreement", null=null, n=n, seed=seed))
