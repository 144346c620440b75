"""Do the regimes survive a resampled record, and a new random start?"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import xarray as xr

from xr_regimes.checks import check_count
from xr_regimes.numerics.fields import eofs, resampling
from xr_regimes.numerics.fields import operations as ops
from xr_regimes.numerics.fields.links import above
from xr_regimes.numerics.fields.matrix import Dense
from xr_regimes.numerics.fields.modules import find_modules
from xr_regimes.numerics.fields.som import fit_som
from xr_regimes.numerics.fields.starts import explore
from xr_regimes.numerics.progress import progress_bar
from xr_regimes.provenance import provenance
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.labels import label_dims, n_regimes
from xr_regimes.regimes.methods import InfomapMethod, KMeansMethod, Method
from xr_regimes.regimes.record import Record, thinned
from xr_regimes.regimes.stored import Stored

# Labels for the given rows, which may repeat, from a seed and at most this many starts.
Refit = Callable[[np.ndarray, int, int], np.ndarray]

_RANK = 128
_STARTS = 10
_MOST_SNAPSHOTS = 20_000
_MOST_NODES = 2_000


def stability(
    result: Labelled, data: Labelled, n: int, seed: int, progress: bool | None
) -> xr.Dataset:
    """Mean Jaccard index under block resampling, and the classifiability index."""
    n, stored = check_count("n", n, least=2), Stored(result, "stability")
    rng, method = np.random.default_rng(check_count("seed", seed, least=0)), stored.method
    is_graph = isinstance(method, InfomapMethod)
    labels, fields = stored.with_labels(data)
    most, dims = _MOST_NODES if is_graph else _MOST_SNAPSHOTS, label_dims(labels)
    (labels, stride), (fields, _) = thinned(labels, dims, most), thinned(fields, dims, most)
    record, original = stored.labelled_record(
        labels, fields, np.float64 if is_graph else np.float32
    )
    k, n_rows = n_regimes(labels), original.size
    if np.unique(original[original >= 0]).size < 2 or n_rows < max(k, 3):
        raise ValueError(
            f"stability needs two regimes or more, and a snapshot for each of the {k}. Fit more "
            "regimes, or pass a longer record."
        )
    scores = eofs.sketch(
        record.matrix, record.matrix.run(ops.squared_norms(record.matrix))[0], rng, _RANK
    )
    refit = _refitter(method, record, scores, stride)
    length = resampling.block_length(original[record.chronology])
    overlaps, centroids = [], []
    with progress_bar("Refits", n, progress) as bar:
        for resample_seed, restart_seed in rng.integers(2**31, size=(n, 2)).tolist():
            rows = record.chronology[resampling.draw_blocks(n_rows, length, rng)]
            distinct, first = np.unique(rows, return_index=True)
            refitted = refit(rows, resample_seed, _STARTS)[first]
            overlaps.append(resampling.best_overlaps(original[distinct], refitted, k))
            restarted = refit(record.chronology, restart_seed, 1)[np.argsort(record.chronology)]
            means = ops.group_means(
                Dense(scores), restarted, max(restarted.max(), 0) + 1, has_gaps=False
            )
            centroids.append(np.nan_to_num(means[np.unique(np.maximum(restarted, 0))]))
            bar.update()
    jaccard = np.ma.masked_invalid(overlaps).mean(axis=0).filled(np.nan)
    attrs = provenance("stability", n=n, seed=seed, block_length=length * stride)
    attrs["approximation"] = f"{scores.shape[1]} principal components of one snapshot in {stride}"
    return xr.Dataset(
        {
            "jaccard": ("regime", jaccard, {"long_name": "mean Jaccard index under resampling"}),
            "classifiability": resampling.classifiability(centroids),
        },
        {"regime": np.arange(k)},
        attrs,
    )


def _refitter(method: Method, record: Record, scores: np.ndarray, stride: int) -> Refit:
    if isinstance(method, KMeansMethod):
        k, n_init, max_iter = method.k, method.n_init, method.max_iter
        return lambda rows, seed, starts: (
            explore(scores[rows], k, min(starts, n_init), max_iter, seed)[0].labels
        )
    if isinstance(method, InfomapMethod):
        neighbors = method.neighbors and -(-method.neighbors // stride)
        return _graph_refitter(replace(method, neighbors=neighbors), record)
    settings, in_order = method.settings, np.arange(len(scores))
    return lambda rows, seed, _: (
        fit_som(Dense(scores[rows]), settings, in_order, None, seed, False).labels
    )


def _graph_refitter(method: InfomapMethod, record: Record) -> Refit:
    """Resampling reweights the links of one graph, by how often each end was drawn."""
    found = method.build_graph(record, False)

    def refit(rows: np.ndarray, seed: int, _: int) -> np.ndarray:
        drawn = np.bincount(rows, minlength=record.rows.size)
        links = found.links.copy()
        links["weight"] *= drawn[links["first"]] * drawn[links["second"]]
        links = above([links], 0.0)
        if not len(links):
            return np.full(rows.size, -1)
        return find_modules(links, drawn.size, method.min_size, 1, seed)[0][rows]

    return refit
