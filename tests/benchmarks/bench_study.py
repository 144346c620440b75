"""Choosing k, and the resampling tests, at the paper's size."""

import warnings

import xarray as xr
from sklearn.metrics import silhouette_score

from tests.benchmarks import inputs, peers
from tests.benchmarks.harness import heading, report, timed


def sweep(field, candidates):
    matrix = inputs.as_matrix(field)
    with warnings.catch_warnings(action="ignore"):
        ours, found = timed(
            lambda: field.regimes.sweep(k=candidates, n_init=10, weights=None, progress=False),
            2,
            10,
        )
    theirs, scores = timed(
        lambda: [silhouette_score(matrix, peers.kmeans(matrix, k, 10)) for k in candidates], 1
    )
    note = f"largest difference in silhouette {abs(found.silhouette.values - scores).max():.0e}"
    report(
        f"sweep(k={candidates}, n_init=10)", ours, theirs, against="sklearn", target=15, note=note
    )


def run(toy):
    size, n = ((200, 30), 3) if toy else (inputs.PAPER, 200)
    heading(f"Regime study: {size[0]:,} x {size[1]:,}")
    anomalies = inputs.temperature(*size, seed=21).regimes.anomalies()
    sweep(anomalies, range(2, 4 if toy else 10))
    uv = xr.Dataset({"u": anomalies, "v": inputs.temperature(*size, seed=22).regimes.anomalies()})
    uv = uv.map(lambda component: component.drop_attrs())
    kmeans, ke = anomalies.regimes.kmeans(4), uv.regimes.kinetic_energy()
    planted = inputs.energy(*size, planted=4, seed=23)
    som, net = anomalies.regimes.som(), planted.regimes.infomap(progress=False)
    resampled = {"data": anomalies, "n": max(2, n // 4), "progress": False}
    calls = {
        f"noise_test(n={n})": lambda: kmeans.regimes.noise_test(anomalies, n=n, progress=False),
        f"noise_test(n={n}, transform=kinetic energy)": lambda: ke.regimes.kmeans(
            4
        ).regimes.noise_test(
            uv, n=n, transform=lambda uv: uv.regimes.kinetic_energy(), progress=False
        ),
        "stability of k-means": lambda: kmeans.regimes.stability(**resampled),
        "stability of a SOM": lambda: som.regimes.stability(**resampled),
        "stability of Infomap": lambda: net.regimes.stability(**resampled | {"data": planted}),
    }
    for job, call in calls.items():
        seconds, _ = timed(call, repeat=1)
        report(job, seconds, note=f"under a minute: {'met' if seconds < 60 else 'MISSED'}")
