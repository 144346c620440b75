"""The analysis of Rodriguez-Mendez et al. (2026), on North Atlantic SST and Agulhas currents."""

import warnings

import numpy as np
import xarray as xr

from tests.benchmarks.harness import heading, real_file

SHAPES = [(1, 2), (1, 3), (2, 2), (1, 5), (2, 3), (1, 7), (2, 4), (3, 3), (3, 4), (4, 4)]
SEASONS = ["winter", "spring", "summer", "autumn"]


def row(name, values):
    print(f"{name:<28}", " ".join(f"{value:.3f}" for value in np.ravel(values)), flush=True)


def curves(name, field, shapes):
    with warnings.catch_warnings(action="ignore"):  # a missing knee shows in the curve
        by_k = field.regimes.sweep(k=[a * b for a, b in shapes], progress=False)
        by_shape = field.regimes.sweep(shape=shapes, progress=False)
    row(f"{name} k-means, knee {by_k.knee.item()}", by_k.silhouette)
    row(f"{name} SOM, knee {by_shape.knee.item()}", by_shape.silhouette)


def compare(name, first, second):
    second = second.regimes.match(first)
    print(name)
    row("  frequencies", second.frequency[:12])
    for null in ("shuffle", "shift"):
        agreement = first.regimes.agreement(second, null=null)
        row(f"  {null}: baseline", np.diag(agreement.baseline))
        row(f"  {null}: p-value", np.diag(agreement.p_value))
    for values in agreement.jaccard.values:
        row("  Jaccard", values[:12])
    row("  ARI", agreement.ari)


def methods(field, source, transform, n):
    kmeans = field.regimes.kmeans(4)
    row("k-means frequencies", kmeans.frequency)
    row("  mean of each centroid", kmeans.centroids.mean(["lat", "lon"]))
    compare("SOM", kmeans, field.regimes.som((2, 2)))
    compare("SOM in time order", kmeans, field.regimes.som((2, 2), order="time"))
    with warnings.catch_warnings(action="ignore"):  # raw temperatures are all alike
        try:
            net = field.regimes.infomap(1.27, progress=False)
            print(f"Infomap: {net.regime.size} modules, {int(net.n_links)} links")
            compare("Infomap", kmeans, net)
        except ValueError as error:
            print(error)
    test = kmeans.regimes.noise_test(source, n=n, transform=transform, progress=False)
    row("noise: statistic, null, p", [test.statistic, test.null.mean(), test.p_value])
    row("stability", kmeans.regimes.stability(field, n=max(2, n // 4), progress=False).jaccard)
    spells = kmeans.regimes.spells()
    row("spells of each regime", np.bincount(spells.label))
    return kmeans


def run(toy):
    shapes, n = (SHAPES[:2], 2) if toy else (SHAPES, 200)
    heading(f"Silhouettes are for {shapes}")
    if path := real_file("gridded/ostia_natl_daily.zarr"):
        sst = xr.open_zarr(path).to[:: 30 if toy else 1].load()
        heading("OSTIA sea surface temperature")
        curves("all", sst, shapes)
        for season in SEASONS:
            curves(season, sst.regimes.season(season), shapes)
        kmeans = methods(sst, sst, None, n)
        row("commonest month", kmeans.regimes.occurrence("month").idxmax("month"))
        heading("OSTIA anomalies")
        anomalies = sst.regimes.anomalies()
        methods(anomalies, anomalies, None, n)
    if path := real_file("gridded/globcurrent_agulhas_2002"):
        files = sorted(path.glob("*.nc"))[:: 10 if toy else 1]
        uv = xr.concat([xr.load_dataset(file) for file in files], "time")
        heading("GlobCurrent kinetic energy")
        curves("all", uv.regimes.kinetic_energy(), shapes)
        methods(uv.regimes.kinetic_energy(), uv, lambda uv: uv.regimes.kinetic_energy(), n)
