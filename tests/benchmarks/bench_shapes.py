"""Every call on fields, across shapes and layouts, beside what a user would otherwise write.

Where there is no peer, the yardstick is one pass: ``field.mean("time")``.
"""

import warnings

import numpy as np
import xarray as xr
from sklearn.decomposition import PCA
from sklearn.metrics import pairwise_distances_argmin, silhouette_samples

from tests.benchmarks import inputs, peers
from tests.benchmarks.harness import heading, report, timed

MOST_PAIRED = 20_000  # snapshots; beyond this the peers' N x N work takes minutes


def cases(toy):
    """Name, data, k and the map's shape."""
    size = (120, 30) if toy else (5_000, 2_000)
    yield "tiny", inputs.energy(*(size if toy else (300, 500)), seed=31), 4, (2, 2)
    if toy:
        return
    yield "short", inputs.energy(2_500, 1_000, seed=37), 4, (2, 2)
    yield "paper", inputs.energy(*inputs.PAPER, seed=32), 4, (2, 2)
    yield "tall", inputs.energy(100_000, 200, seed=33), 4, (2, 2)
    yield "wide", inputs.energy(400, 500_000, seed=34), 4, (2, 2)
    field = inputs.energy(*size, seed=35)
    yield "float64", field.astype(np.float64), 4, (2, 2)
    time_last = field.transpose(..., "time")
    yield "time last", time_last.copy(data=np.ascontiguousarray(time_last)), 4, (2, 2)
    yield "two variables", xr.Dataset({"a": field, "b": inputs.energy(*size, seed=36)}), 4, (2, 2)
    yield "k=30, 6x6", field, 30, (6, 6)


def stacked(data):
    if isinstance(data, xr.DataArray):
        return np.ascontiguousarray(inputs.as_matrix(data))
    return np.hstack([inputs.as_matrix(field) for field in data.values()])


def compare(job, ours, theirs, against):
    report(job, timed(ours)[0], timed(theirs, patience=1)[0], against=against)


def with_peers(data, k, shape):
    matrix, options = stacked(data), {"weights": None, "progress": False}
    fit = data.regimes.kmeans(k, n_init=10, **options)
    ours, (theirs, labels) = (
        timed(lambda: data.regimes.kmeans(k, n_init=10, **options))[0],
        timed(lambda: peers.kmeans(matrix, k, 10), patience=1),
    )
    note = (
        f"inertia x{peers.inertia(matrix, fit.labels.values) / peers.inertia(matrix, labels):.5f}"
    )
    report(f"kmeans({k}, n_init=10)", ours, theirs, against="sklearn", note=note)
    compare(
        "kmeans(n_eofs=20)",
        lambda: data.regimes.kmeans(k, n_init=10, n_eofs=20, **options),
        lambda: peers.kmeans(PCA(20, random_state=0).fit_transform(matrix), k, 10),
        "sklearn",
    )
    compare(
        f"som({shape})",
        lambda: data.regimes.som(shape, **options),
        lambda: peers.xpysom(matrix, shape, 50),
        "XPySom",
    )
    centres = np.array([matrix[labels == label].mean(axis=0) for label in range(k)])
    compare(
        "predict",
        lambda: fit.regimes.predict(data),
        lambda: pairwise_distances_argmin(stacked(data), centres),
        "sklearn",
    )

    def by_hand():
        mean = matrix.mean(axis=0)
        index = (stacked(data) - mean) @ (centres - mean).T
        return index / index.std(axis=0)

    compare("project", lambda: fit.regimes.project(data), by_hand, "NumPy")
    step = -(-len(matrix) // MOST_PAIRED)
    part, rows = data.isel(time=slice(None, None, step)), matrix[::step]
    suffix = f", every {step}th" * (step > 1)
    compare(
        f"silhouette{suffix}",
        lambda: fit.regimes.silhouette(part, progress=False),
        lambda: silhouette_samples(rows, labels[::step]),
        "sklearn",
    )
    compare(
        f"infomap{suffix}",
        lambda: part.regimes.infomap(**options),
        lambda: peers.default_search(peers.dense_graph(rows, 1.27)[1]),
        "dense + infomap",
    )
    return fit


def without_peers(data, fit, shape, n):
    som = data.regimes.som(shape, epochs=5)
    centred = data.regimes.anomalies(harmonics=0)
    symmetric = centred * xr.where(data.time.dt.day % 2, 1, -1).astype(np.float32)
    paired = data.isel(time=slice(None, None, -(-data.sizes["time"] // MOST_PAIRED)))
    gappy = data.where(np.sin(data.time.dt.dayofyear + 9 * data.lon) < 0.8)
    calls = {
        "kmeans(gaps='fill')": lambda: gappy.regimes.kmeans(4, n_init=10, gaps="fill"),
        "sweep(k=[2, 3, 4])": lambda: paired.regimes.sweep(k=[2, 3, 4], n_init=10, progress=False),
        f"noise_test(n={n})": lambda: fit.regimes.noise_test(symmetric, n=n, progress=False),
        "match": lambda: fit.regimes.match(som),
        "to_minisom": som.regimes.to_minisom,
        f"stability(n={n})": lambda: fit.regimes.stability(data, n=n, progress=False),
        f"noise_test(n={n}, transform=)": lambda: fit.regimes.noise_test(
            centred, n=n, transform=abs, progress=False
        ),
    }
    one_pass = timed(lambda: data.mean("time"))[0]
    for job, call in calls.items():
        seconds = timed(call, patience=1)[0]
        report(job, seconds, note=f"{seconds / one_pass:.1f} passes")


def run(toy):
    for name, data, k, shape in cases(toy):
        heading(f"{name}: {dict(data.sizes)}")
        with warnings.catch_warnings(action="ignore"):
            without_peers(data, with_peers(data, k, shape), shape, 2 if toy else 10)
