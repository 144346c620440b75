"""Clusters of equal size: beside k-means-constrained, at scale, and against a converged solver."""

import numpy as np

from tests.benchmarks.harness import heading, peak_bytes, real_file, report, timed
from tests.drifters.samples import kilometres, nordic_seas, sum_of_squares, uneven_points
from xr_regimes.numerics.tracks.balanced import Effort, balanced_labels

CONVERGED = Effort(pieces=2**30, patch=2**30, starts=1, steps=1000)


def inputs(n):
    """Uneven points, and as many of the real records if they are at hand."""
    yield "uneven", uneven_points(n, seed=n)
    if folder := real_file("drifters/gdp_arctic_6h"):
        obs = nordic_seas(folder).drifters.observations()
        rows = np.random.default_rng(n).choice(np.flatnonzero(obs.u.notnull()), n, replace=False)
        yield "real", obs.isel(obs=np.sort(rows))


def cluster(dataset, m):
    return dataset.drifters.cluster(m, progress=False).labels.values


def beside_the_peer(sizes):
    from k_means_constrained import KMeansConstrained

    heading("Beside one start of k-means-constrained, m=125")
    for n in sizes:
        for name, dataset in inputs(n):
            points = kilometres(dataset)
            model = KMeansConstrained(n // 125, 125, 125, n_init=1, random_state=0)
            ours, labels = timed(lambda dataset=dataset: cluster(dataset, 125))
            peer, theirs = timed(lambda model=model, points=points: model.fit_predict(points), 1)
            ratio = sum_of_squares(points, labels) / sum_of_squares(points, theirs)
            note = f"sum of squares {ratio:.4f} of its own (target 1.005)"
            report(f"{n:,} {name}", ours, peer, against="peer", target=100, note=note)


def compactness(n):
    heading(f"Sum of squares over that of the solver run to convergence, {n:,} points")
    for name, dataset in inputs(n):
        points = kilometres(dataset)
        for m in (25, 125, 500):
            seconds, labels = timed(lambda dataset=dataset, m=m: cluster(dataset, m), 1)
            converged = balanced_labels(points, round(n / m), 0, False, CONVERGED)
            ratio = sum_of_squares(points, labels) / sum_of_squares(points, converged)
            report(f"{name}, m={m}", seconds, note=f"{ratio:.4f} (target 1.03)")


def scaling(ladders):
    heading("Ten times the data")
    for m, sizes in ladders.items():
        before = None
        for n in sizes:
            dataset = uneven_points(n, seed=m)
            seconds, _ = timed(lambda dataset=dataset, m=m: cluster(dataset, m), patience=1)
            note = f"{seconds / before:.1f} times the last (target 15)" if before else ""
            report(f"m={m}, {n:,} points", seconds, note=note)
            before = seconds


def memory(sizes):
    heading("Time and peak memory, m=500")
    for n in sizes:
        dataset = uneven_points(n)
        seconds, peak = timed(lambda d=dataset: peak_bytes(lambda: cluster(d, 500)), 1)
        report(f"{n:,} points, traced", seconds, note=f"{peak / 1e6:.0f} MB")


def run(toy):
    cluster(uneven_points(1000), 100)  # compiles
    compactness(2_000 if toy else 100_000)
    steps = 10 ** np.arange(2 if toy else 3)
    members = [5] if toy else [25, 125, 500, 5000]
    scaling({m: [n for n in 200 * m * steps if n <= 10**7] for m in members})
    memory([2_000] if toy else [10**6, 10**7])
    beside_the_peer([500] if toy else [10_000, 25_000])
