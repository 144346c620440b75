"""How accurate the drifter statistics are: the paper's experiment, biases, and real records."""

import numpy as np
import pandas as pd
import xarray as xr

from tests.benchmarks.harness import heading, real_file
from tests.drifters.samples import nordic_seas, released, zonal_flow
from xr_regimes import synthetic

KAPPA = 0.2**2 * 86400
RESOLUTIONS = [(4, 2), (2, 1), (1, 0.5)]
GROUPINGS = [(125, None), (500, None), (125, "2D"), (500, "2D")]


def show(rows, keys):
    """The mean over seeds, for each combination of ``keys``."""
    print(pd.DataFrame(rows).groupby(keys, sort=False).mean().round(3).to_string())


def rms_error(estimate, truth):
    return 100 * float(np.sqrt(((estimate.u - truth.u) ** 2 + (estimate.v - truth.v) ** 2).mean()))


def scores(groups, truth):
    flow, kappa = groups.drifters.mean_flow(), groups.drifters.diffusivity()
    members, test = groups.isel(obs=groups.labels >= 0), flow.drifters.ztest(truth)
    own_mean = flow[["u", "v"]].reset_coords(drop=True).isel(cluster=members.labels.variable)
    curve = (kappa.kxx + kappa.kyy) / 2 / KAPPA
    return {
        "groups": flow.sizes["cluster"],
        "per group, cm/s": rms_error(flow, truth.interp(lon=flow.lon, lat=flow.lat)),
        "per obs, cm/s": rms_error(own_mean, truth.interp(lon=members.lon, lat=members.lat)),
        "testable": float(test.p_value.notnull().mean()),
        "passed": float(test.pass_fraction),
        "error 10%": 100 * float(flow.u_error.quantile(0.1)),
        "error 90%": 100 * float(flow.u_error.quantile(0.9)),
        "has kappa": float(kappa.kappa.notnull().mean()),
        "kappa": float(kappa.kappa.median()) / KAPPA,
        "kappa 10%": float(kappa.kappa.quantile(0.1)) / KAPPA,
        "kappa 90%": float(kappa.kappa.quantile(0.9)) / KAPPA,
        "change 6-10 d": float(abs(curve.sel(lag=10) - curve.sel(lag=6)).median()),
    }


def clusters_against_bins(n, seeds, resolutions):
    heading(f"Clusters against as many bins: {n} drifters for 120 days, every='2D'")
    truth, rows = synthetic.currents(), []
    for seed in seeds:
        obs = synthetic.drifters(n=n, days=120, seed=seed).drifters.observations()
        for size in resolutions:
            bins = obs.drifters.bin(*size, every="2D")
            clusters = obs.drifters.cluster(
                round(float(bins.counts.mean())), every="2D", progress=False
            )
            for name, groups in (("bins", bins), ("clusters", clusters)):
                rows.append({"size": size, "grouping": name} | scores(groups, truth))
    show(rows, ["size", "grouping"])


def calibration(scale, seeds):
    heading("Coverage of u ± 1.96 u_error, and diffusivity over the truth, in uniform flows")
    rows = []
    cases = {
        "wide release, 0.1 m/s": (0.1, 600, 120, 8, 0.0),
        "the same, 20% missing": (0.1, 600, 120, 8, 0.2),
        "wide release, still water": (0.0, 600, 120, 8, 0.0),
        "one patch, 0.1 m/s": (0.1, 600, 120, 1, 0.0),
    }
    for name, (speed, n, days, half, missing) in cases.items():
        flow = zonal_flow(speed, lon=(-40, 40), lat=(-25, 25))
        for seed in seeds:
            tracks = released(flow, n // scale, days, (-half, half, -half, half), seed)
            tracks = tracks.isel(obs=np.random.default_rng(seed).random(tracks.obs.size) >= missing)
            for m, every in GROUPINGS:
                groups = tracks.drifters.cluster(m, every=every, progress=False)
                mean, kappa = groups.drifters.mean_flow(), groups.drifters.diffusivity()
                measured = {
                    "u covered": (abs(mean.u - speed) < 1.96 * mean.u_error).mean(),
                    "passed": mean.drifters.ztest(flow).pass_fraction,
                    "kappa": kappa.kappa.median() / KAPPA,
                    "kappa_minor": kappa.kappa_minor.median() / KAPPA,
                    "kappa covered": (abs(kappa.kappa - KAPPA) < 1.96 * kappa.kappa_error).mean(),
                }
                row = {"case": name, "m": m, "every": str(every)}
                rows.append(row | {key: float(value) for key, value in measured.items()})
    show(rows, ["case", "m", "every"])


def jet(scale, seeds):
    heading("Within 1° of the axis of a Gaussian jet: m=500, every='2D'")
    flow = zonal_flow(lambda km: 0.5 * np.exp(-0.5 * (km / 50) ** 2), lon=(-40, 60))
    rows = []
    for seed in seeds:
        tracks = released(flow, 2000 // scale, 100, (-10, 10, -3, 3), seed)
        result = tracks.drifters.cluster(500, every="2D").drifters.diffusivity()
        medians = result[["kappa", "kappa_minor"]].where(abs(result.lat) < 1).median() / KAPPA
        rows.append({"case": "jet", **medians.to_pandas()})
    show(rows, ["case"])


def plain_diffusivity(bins):
    """The usual recipe: forward lags only, and residuals about each bin's whole mean."""
    table = bins.drop_dims("cluster").to_dataframe().query("labels >= 0")
    residual = table[["u", "v"]] - table.groupby("labels")[["u", "v"]].transform("mean")
    by_fix, step, covariances = residual.set_index([table.id, table.time]), pd.Timedelta("6h"), []
    for lag in range(41):
        later = by_fix.reindex(pd.MultiIndex.from_arrays([table.id, table.time + lag * step]))
        covariances.append((residual * later.values).mean(axis=1).groupby(table.labels).mean())
    covariances = np.array(covariances)
    curve = np.cumsum(covariances[1:] + covariances[:-1], axis=0) * step.total_seconds() / 2
    return curve[23:].mean(axis=0)


def real_records(folder):
    heading("The Nordic Seas, drogued")
    obs = nordic_seas(folder).drifters.observations(drogued=True)
    ours = obs.drop_vars(["u", "v"]).drifters.observations()
    u, v = (float(xr.corr(ours[name], obs[name])) for name in "uv")
    print(f"{obs.obs.size} observations; differences correlate {u:.4f} with u and {v:.4f} with v")
    bins, clusters = obs.drifters.bin(2, 1), obs.drifters.cluster(125, every="1D")
    for name, groups, kappa in (
        ("bins, plain recipe", bins, bins.counts.copy(data=plain_diffusivity(bins))),
        ("bins", bins, bins.drifters.diffusivity().kappa),
        ("clusters", clusters, clusters.drifters.diffusivity().kappa),
    ):
        eke = groups.drifters.mean_flow().eke
        shared = groups.drifters.diffusivity().kappa.notnull().values
        print(
            f"{name}: {int(kappa.count())} of {kappa.size} have a value; "
            f"rms residual {np.sqrt(float(eke.weighted(eke.counts).mean())):.3f} m/s; kappa "
            f"{float(kappa.weighted(kappa.counts).mean()):.0f} weighted, "
            f"{float(kappa.median()):.0f} median, {float(kappa[shared].median()):.0f} median "
            "where drifters are several"
        )


def run(toy):
    if toy:
        clusters_against_bins(40, [0], RESOLUTIONS[:1])
        calibration(40, [0])
        jet(20, [0])
        return
    clusters_against_bins(1000, range(3), RESOLUTIONS)
    calibration(1, range(3))
    jet(1, range(3))
    if folder := real_file("drifters/gdp_arctic_6h"):
        real_records(folder)
