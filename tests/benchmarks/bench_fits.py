"""The fits and the silhouette at the paper's size, beside their peers."""

import functools

import xarray as xr
from sklearn.metrics import silhouette_samples

from tests.benchmarks import inputs, peers
from tests.benchmarks.harness import heading, peak_bytes, real_file, report, timed


def records(toy):
    size = (150, 40) if toy else inputs.PAPER
    yield "SST-like", inputs.temperature(*size, seed=11)
    yield "SST-like, planted", inputs.temperature(*size, planted=4, seed=12)
    yield "heavy-tailed", inputs.energy(*size, seed=13)
    yield "heavy-tailed, planted", inputs.energy(*size, planted=4, seed=14)
    if path := real_file("gridded/ostia_natl_daily.zarr"):
        sst = xr.open_zarr(path).to[: 400 if toy else None].load()
        yield "OSTIA", sst
        yield "OSTIA anomalies", sst.regimes.anomalies()


def extra_memory(call, field):
    return f"extra memory {peak_bytes(call) / field.nbytes:.2f}x the input"


def kmeans(field, matrix, k, target):
    call = functools.partial(field.regimes.kmeans, k, n_init=10, weights=None, progress=False)
    ours, result = timed(call)
    theirs, labels = min(
        (timed(lambda a=a: peers.kmeans(matrix, k, 10, a), repeat=1) for a in ("lloyd", "elkan")),
        key=lambda run: run[0],
    )
    ratio = float(result.inertia) / peers.inertia(matrix, labels)
    note = f"inertia x{ratio:.5f}; {extra_memory(call, field)}"
    report(f"kmeans({k}, n_init=10)", ours, theirs, against="sklearn", target=target, note=note)
    return result


def som(field, matrix, shape, minisom_epochs):
    call = functools.partial(field.regimes.som, shape, weights=None, progress=False)
    ours, _ = timed(call)
    theirs = timed(lambda: peers.minisom(matrix, shape, minisom_epochs), repeat=1)[0]
    note = f"MiniSom timed for {minisom_epochs} of 50 epochs; {extra_memory(call, field)}"
    report(
        f"som({shape})", ours, theirs * 50 / minisom_epochs, against="MiniSom", target=25, note=note
    )
    theirs = timed(lambda: peers.xpysom(matrix, shape, 50), repeat=1)[0]
    report(f"som({shape})", ours, theirs, against="XPySom", target=2)


def silhouette(field, matrix, result):
    ours, values = timed(lambda: result.regimes.silhouette(field, progress=False), repeat=2)
    theirs, expected = timed(lambda: silhouette_samples(matrix, result.labels.values), repeat=1)
    note = f"largest difference {abs(values.values - expected).max():.0e}"
    report("silhouette", ours, theirs, against="sklearn", target=3.5, note=note)


def infomap(field, matrix):
    call = functools.partial(field.regimes.infomap, 1.27, weights=None, progress=False)
    ours, result = timed(call, repeat=2)
    theirs, found = timed(lambda: peers.default_search(peers.dense_graph(matrix, 1.27)[1]), 1)
    ratio = float(result.codelength) / found.codelength
    note = (
        f"{int(result.n_links):,} links; codelength x{ratio:.5f}; {peak_bytes(call) / 1e9:.2f} GB"
    )
    report("infomap(1.27)", ours, theirs, against="dense + infomap", target=1.6, note=note)


def run(toy):
    for name, field in records(toy):
        heading(f"{name}: {len(field):,} x {field[0].size:,}")
        matrix = inputs.as_matrix(field)
        result = kmeans(field, matrix, 4, target=10)
        som(field, matrix, (2, 2), 50 if name == "SST-like" and not toy else 2)
        if "planted" not in name and "anomalies" not in name:
            silhouette(field, matrix, result)
        if name in ("heavy-tailed", "OSTIA anomalies"):
            kmeans(field, matrix, 20, target=2)
            som(field, matrix, (5, 5), 1)
            infomap(field, matrix)
