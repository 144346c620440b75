"""Every drifter call, beside the pandas or SciPy script that it replaces."""

import functools
import os
import subprocess
import sys
import tempfile

import numpy as np
import pandas as pd
from scipy.interpolate import griddata
from scipy.spatial import KDTree
from sklearn.cluster import KMeans

from tests.benchmarks.harness import heading, real_file, report, timed
from tests.drifters.samples import kilometres, nordic_seas
from xr_regimes import synthetic
from xr_regimes.numerics.sphere import EARTH_RADIUS_KM, unit_vectors

STEP = 6 * 3600
LAGS = 40
LARGEST_KMEANS = 100_000
FIRST_CALLS = """
import time, xr_regimes
result = xr_regimes.synthetic.drifters(n=20, days=30)
def call(name, *arguments):
    start = time.perf_counter()
    outcome = getattr(result.drifters, name)(*arguments)
    print(name, time.perf_counter() - start)
    return outcome
result = call("cluster", 125)
call("diffusivity")
result = call("mean_flow")
call("to_grid", 0.5)
"""


def script_observations(table):
    table = table.dropna().sort_values(["id", "time"]).drop_duplicates(["id", "time"])
    columns = table.groupby("id")[["time", "lon", "lat"]]
    change = columns.shift(-1) - columns.shift(1)
    scale = 111_195 / change.time.dt.total_seconds()
    east = ((change.lon + 180) % 360 - 180) * np.cos(np.radians(table.lat))
    return table.assign(u=east * scale, v=change.lat * scale)


def script_bins(table):
    bins = table.groupby([table.lat // 1, table.lon // 2])
    centers = bins[["lon", "lat"]].transform("mean")
    east = (table.lon - centers.lon) * np.cos(np.radians(centers.lat))
    table = table.assign(labels=bins.ngroup(), squared=east**2 + (table.lat - centers.lat) ** 2)
    return table, table.groupby("labels")[["lon", "lat", "squared"]].mean()


def script_residuals(table):
    return table[["u", "v"]] - table.groupby("labels")[["u", "v"]].transform("mean")


def script_mean_flow(table):
    """Means, and errors that allow for correlation along tracks without gaps."""
    residual, groups = script_residuals(table), table.groupby("labels")
    pairs, variance = groups.size().astype(float), (residual**2).sum(axis=1).mean()
    for lag in range(1, LAGS):
        same = table.id.shift(lag) == table.id
        rho = (residual * residual.shift(lag))[same].mean().sum() / variance
        if rho <= 0:
            break
        same &= table.labels.shift(lag) == table.labels
        pairs += 2 * rho * same.groupby(table.labels).sum()
    errors = groups[["u", "v"]].var().div(groups.size() ** 2 / pairs - 1, axis=0) ** 0.5
    return groups[["lon", "lat", "u", "v"]].mean(), errors


def script_diffusivity(table):
    """Forward lags only, on tracks without gaps."""
    residual, covariances = script_residuals(table), []
    for lag in range(LAGS + 1):
        later = residual.shift(-lag).where(table.id.shift(-lag) == table.id)
        products = {
            "xx": residual.u * later.u,
            "xy": residual.u * later.v,
            "yy": residual.v * later.v,
        }
        covariances.append(pd.DataFrame(products).groupby(table.labels).mean())
    return STEP * np.cumsum(covariances, axis=0)


def script_grid(flow, grid, masked):
    cells = tuple(np.meshgrid(grid.lon, grid.lat))
    fields = griddata((flow.lon, flow.lat), flow.to_dataarray().values.T, cells)
    if masked:
        km, nearest = KDTree(kilometres(flow)).query(EARTH_RADIUS_KM * unit_vectors(*cells))
        fields[km > 2.5 * flow.radius.values[nearest]] = np.nan
    return fields


def script_ztest(flow, truth):
    expected = truth.interp(lon=flow.lon, lat=flow.lat)
    return ((flow.u - expected.u) / flow.u_error) ** 2 + ((flow.v - expected.v) / flow.v_error) ** 2


def compare(n):
    heading(f"{n:,} observations")
    tracks = synthetic.drifters(n=max(5, n // 200), days=50, seed=n)
    order = np.random.default_rng(0).permutation(tracks.sizes["obs"])
    positions, truth = tracks.drop_vars(["u", "v"]), synthetic.currents()

    def line(job, ours, script, against="pandas"):
        seconds, result = timed(ours)
        report(job, seconds, script and timed(script)[0], against=against)
        return result

    for name, given in (("in order", positions), ("shuffled", positions.isel(obs=order))):
        table = given.to_dataframe()
        line(
            f"observations, {name}",
            given.drifters.observations,
            lambda t=table: script_observations(t),
        )
    obs, table = tracks.drifters.observations(), tracks.to_dataframe()
    line("bin(2, 1)", lambda: obs.drifters.bin(2, 1), lambda: script_bins(table))
    kmeans = KMeans(round(n / 500), n_init=1, random_state=0)
    groups = line(
        "cluster(500)",
        lambda: obs.drifters.cluster(500, progress=False),
        (lambda: kmeans.fit(kilometres(obs))) if n <= LARGEST_KMEANS else None,
        "scikit-learn, unequal sizes",
    )
    table["labels"] = groups.labels.values
    flow = line("mean_flow", groups.drifters.mean_flow, lambda: script_mean_flow(table))
    line("diffusivity", groups.drifters.diffusivity, lambda: script_diffusivity(table))
    thinned = obs.drifters.cluster(50, every="2D", progress=False)
    line("diffusivity, every='2D'", thinned.drifters.diffusivity, None)
    line("ztest", lambda: flow.drifters.ztest(truth), lambda: script_ztest(flow, truth), "xarray")
    grid = flow.drifters.to_grid(0.05)
    for against, masked in (("griddata and a mask", True), ("griddata alone", False)):
        script = functools.partial(script_grid, flow, grid, masked) if n > 1500 else None
        line("to_grid(0.05)", lambda: flow.drifters.to_grid(0.05), script, against)


def nordic_maps(tracks):
    groups = tracks.drifters.observations(drogued=True).drifters.cluster(125, every="1D")
    results = groups.drifters.mean_flow(), groups.drifters.diffusivity()
    return [result.drifters.to_grid(0.25) for result in results]


def first_calls():
    with tempfile.TemporaryDirectory() as cache:
        for title in ("First calls after installing", "First calls in a later process"):
            heading(title)
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            printed = subprocess.check_output([sys.executable, "-c", FIRST_CALLS], env=environment)
            for name, seconds in map(str.split, printed.decode().splitlines()):
                report(name, float(seconds))


def run(toy):
    for n in [2_000] if toy else [1_000, 10_000, 100_000, 1_000_000, 10_000_000]:
        compare(n)
    if toy:
        return
    if folder := real_file("drifters/gdp_arctic_6h"):
        heading("The Nordic Seas")
        tracks = nordic_seas(folder)
        report("from the table to both maps", timed(lambda: nordic_maps(tracks))[0])
    first_calls()
