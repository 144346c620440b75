"""The clustering of Koszalka and LaCasce (2010), as their appendix describes it."""

from __future__ import annotations

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from xr_regimes.numerics.progress import progress_bar


def peeled_labels(
    points: np.ndarray,
    m: int,
    *,
    tolerance: int,
    n_init: int,
    max_rounds: int,
    seed: int,
    progress: bool | None,
) -> np.ndarray:
    """Run k-means, set aside the clusters within ``tolerance`` of ``m``, and repeat on the rest.

    The last round's clusters are kept whatever their size.
    """
    rng = np.random.default_rng(seed)
    labels, left, found = np.empty(len(points), np.int64), np.arange(len(points)), 0
    # OpenMP's threads hang a forked child, and their number would change the rounding.
    with threadpool_limits(1, "openmp"), progress_bar("Peeling", len(points), progress) as bar:
        for rounds_left in range(max_rounds - 1, -1, -1):
            k = max(1, round(len(left) / m))
            trial = _kmeans(points[left], k, n_init, rng)
            sizes = np.bincount(trial)
            kept = (sizes > 0) & ((np.abs(sizes - m) <= tolerance) | (k == 1) | (rounds_left == 0))
            done = kept[trial]
            labels[left[done]] = found + np.cumsum(kept)[trial[done]] - 1
            left, found = left[~done], found + kept.sum()
            bar.update(done.sum())
            if not len(left):
                break
    return labels


def _kmeans(points: np.ndarray, k: int, n_init: int, rng: np.random.Generator) -> np.ndarray:
    seed = int(rng.integers(2**32))
    model = KMeans(k, init="random", n_init=n_init, max_iter=200, tol=0, random_state=seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # coincident points: fewer clusters
        return model.fit_predict(points)
