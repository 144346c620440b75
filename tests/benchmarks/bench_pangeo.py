"""Fits on Zarr stores larger than the workers' memory, beside one plain pass and dask-ml.

The stores (24 GB in all, one at a time) are written under ``TMPDIR``.
"""

import contextlib
import tempfile
import threading
import warnings

import dask
import dask.array as da
import numpy as np
import psutil
import xarray as xr
from distributed import Client, LocalCluster
from scipy.signal import lfilter

from tests.benchmarks import inputs, peers
from tests.benchmarks.harness import heading, real_file, report, timed

CHUNK_BYTES = 2**25


def lazy_temperature(n_times, side, seed=0):
    """Red noise with a power-law spectrum and no regimes, which is the slowest to converge."""
    rng = np.random.default_rng(seed)
    series = lfilter([0.436], [1, -0.9], rng.standard_normal((n_times, 100)), axis=0)
    series = (series * np.arange(1, 101) ** -0.6 / 2).astype(np.float32)
    patterns = rng.standard_normal((100, side * side), np.float32)
    rows = da.from_array(series, (max(1, CHUNK_BYTES // (4 * side * side)), -1))

    def block(amounts, patterns, block_id=None):
        noise = np.random.default_rng(block_id).random((len(amounts), side * side), np.float32)
        return 290 + amounts @ patterns + noise

    chunks = (rows.chunks[0], (side * side,))
    values = rows.map_blocks(block, dask.delayed(patterns), chunks=chunks, meta=series[:0])
    coords = {
        "time": xr.date_range("1950-01-01", periods=n_times, freq="h"),
        "lat": np.linspace(20, 60, side),
        "lon": np.linspace(-70, -10, side),
    }
    return xr.DataArray(values.reshape(n_times, side, side), coords, name="sst")


@contextlib.contextmanager
def stored(field):
    with tempfile.TemporaryDirectory() as folder:
        with dask.config.set(scheduler="threads"):
            field.to_zarr(folder, consolidated=False)
        yield xr.open_zarr(folder, consolidated=False).sst


@contextlib.contextmanager
def peak_resident():
    """The most memory that this process, and any one child, held meanwhile."""
    me, peaks, done = psutil.Process(), {"client": 0, "worker": 0}, threading.Event()
    children = me.children(recursive=True)

    def watch():
        while not done.wait(0.05):
            peaks["client"] = max(peaks["client"], me.memory_info().rss)
            peaks["worker"] = max([peaks["worker"], *(c.memory_info().rss for c in children)])

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


def time_fits(field, name):
    one_pass, _ = timed(lambda: field.mean().compute(), repeat=2, patience=30)
    times = {}
    for method in ("kmeans", "som"):
        with peak_resident() as peaks:
            call = getattr(field.regimes, method)
            times[method], _ = timed(lambda call=call: call(progress=False), repeat=1)
        note = (
            f"{times[method] / one_pass:.1f} passes of {one_pass:.1f} s (k-means: at most 12); "
            f"client {peaks['client'] / 1e9:.2f} GB, worker {peaks['worker'] / 1e9:.2f} GB"
        )
        report(f"{method}, {name}, {field.nbytes / 1e9:.1f} GB", times[method], note=note)
    return times


def scaling(toy):
    n_times, side = (40, 12) if toy else (16_000, 112)
    sizes = {
        "base": (n_times, side),
        "10x snapshots": (10 * n_times, side),
        "10x cells": (n_times, round(side * 10**0.5)),
    }
    times = {}
    for name, size in sizes.items():
        with stored(lazy_temperature(*size)) as field:
            if not times:
                field[: n_times // 4].regimes.kmeans()  # workers load their kernels
            times[name] = time_fits(field, name)
        ratios = {method: f"{t / times['base'][method]:.1f}" for method, t in times[name].items()}
        print(f"time over the base's (at most 12): {ratios}")


def against_dask_ml(toy):
    from dask_ml.cluster import KMeans

    field = inputs.temperature(*((200, 30) if toy else inputs.PAPER))
    matrix, n_init = inputs.as_matrix(field), 1 if toy else 3
    with stored(field.chunk(time=len(field) // 5 + 1)) as lazy:
        rows = lazy.data.reshape(len(field), -1).persist()  # it is spared reading the store

        def starts():
            with warnings.catch_warnings(action="ignore"):
                fits = [
                    KMeans(4, random_state=seed, max_iter=2 if toy else 300).fit(rows)
                    for seed in range(n_init)
                ]
                return min(fits, key=lambda fit: fit.inertia_).labels_.compute()

        theirs, labels = timed(starts, repeat=1)
        for path, limit in (("default", None), ("out of memory", "100MB")):
            with dask.config.set({"xr_regimes.load_limit": limit}):
                ours, fit = timed(lambda: lazy.regimes.kmeans(4, n_init=n_init, weights=None))
            ratio = peers.inertia(matrix, fit.labels.values) / peers.inertia(matrix, labels)
            job = f"kmeans(4, n_init={n_init}), {path} path"
            report(job, ours, theirs, against="dask-ml", target=5, note=f"inertia x{ratio:.5f}")


def losses(toy):
    """What the approximations of the out-of-memory path cost."""
    fields = {"heavy-tailed": inputs.energy(*((200, 30) if toy else inputs.PAPER))}
    if not toy and (path := real_file("gridded/ostia_natl_daily.zarr")):
        fields["OSTIA anomalies"] = xr.open_zarr(path).to.load().regimes.anomalies()
    calls = {
        "kmeans(4)": lambda field: field.regimes.kmeans(4),
        "kmeans(4, n_eofs=10)": lambda field: field.regimes.kmeans(4, n_eofs=10),
        "som((2, 2))": lambda field: field.regimes.som((2, 2)),
        "som((5, 5))": lambda field: field.regimes.som((5, 5)),
    }
    for name, field in fields.items():
        for job, call in calls.items():
            exact = call(field)
            with dask.config.set({"xr_regimes.load_limit": field.nbytes // 4}):
                bounded = call(field.chunk(time=2000)).regimes.match(exact)
            ratio, same = bounded.inertia / exact.inertia, (bounded.labels == exact.labels).mean()
            print(f"{job}, {name}: inertia x{ratio:.5f}, {same:.1%} of labels the same", flush=True)


@contextlib.contextmanager
def two_workers():
    settings = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1.5GB"}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **settings) as cluster,
        Client(cluster),
    ):
        yield


def run(toy):
    heading("Zarr stores, two workers of 1.5 GB")
    with contextlib.nullcontext() if toy else two_workers():
        with dask.config.set({"xr_regimes.load_limit": 0} if toy else {}):
            scaling(toy)
        against_dask_ml(toy)
    heading("Out of memory against in memory")
    losses(toy)
