"""Preparing fields, composites and the calls on labels, beside what a script would do."""

import itertools
import tempfile

import dask.array
import numpy as np
import pandas as pd
import xarray as xr
from distributed import Client
from scipy.stats import ttest_ind_from_stats

from tests.benchmarks.harness import heading, report, timed
from tests.benchmarks.inputs import PAPER, temperature
from tests.regimes.series import persistent

SIZES = {"tiny": (300, 500), "paper": PAPER, "tall": (100_000, 200), "wide": (400, 500_000)}
FORMS = {
    "paper, float64": lambda field: field.astype(np.float64),
    "paper, time last": lambda field: field.transpose(..., "time").copy(
        data=np.ascontiguousarray(np.moveaxis(field.values, 0, -1))
    ),
    "paper, 30% gaps": lambda field: field.where(
        np.random.default_rng(0).random(field.shape, np.float32) > 0.3
    ),
}


def compare(job, ours, peer, against, target=None):
    ours()
    report(job, timed(ours)[0], timed(peer, patience=1)[0], against=against, target=target)


def labels_for(time, k, seed=0, spell=10):
    values = persistent(np.random.default_rng(seed), time.size, (1,) * k, spell).values
    return xr.DataArray(values, {"time": time}, name="regime")


def by_day_of_year(field, standardize=False):
    days = field.groupby("time.dayofyear")
    anomalies = days - days.mean()
    return anomalies.groupby("time.dayofyear") / days.std() if standardize else anomalies


def with_t_test(labels, field):
    groups = field.groupby(labels)
    moments = groups.mean(), groups.std(), groups.count()
    overall = field.mean("time"), field.std("time"), field.count("time")
    return ttest_ind_from_stats(
        *(m.transpose("regime", ...).values for m in moments), *(m.values for m in overall)
    )


def fields(name, field, thorough=False):
    labels, flow = (
        labels_for(field.time, 4),
        xr.Dataset({"u": (field - 290) / 9, "v": (field - 291) / 9}),
    )
    regimes, target = field.regimes, 2 if name == "paper" else None
    compare(
        f"anomalies, {name}", regimes.anomalies, lambda: by_day_of_year(field), "groupby", target
    )
    compare(
        f"kinetic_energy, {name}",
        flow.regimes.kinetic_energy,
        lambda: (flow.u**2 + flow.v**2) / 2,
        "arithmetic",
    )
    compare(
        f"season, {name}",
        lambda: regimes.season("DJF"),
        lambda: field.sel(time=field.time.dt.season == "DJF"),
        "sel",
    )
    compare(
        f"composite, {name}",
        lambda: labels.regimes.composite(field),
        lambda: with_t_test(labels, field),
        "groupby, t-test",
    )
    if thorough:
        many = labels_for(field.time, 30, spell=1)
        compare(
            f"composite, {name}, k=30, no persistence",
            lambda: many.regimes.composite(field),
            lambda: with_t_test(many, field),
            "groupby, t-test",
        )
        compare(
            f"anomalies, {name}, standardized",
            lambda: regimes.anomalies(standardize=True),
            lambda: by_day_of_year(field, True),
            "groupby",
        )
        compare(
            f"anomalies, {name}, two variables",
            flow.regimes.anomalies,
            lambda: by_day_of_year(flow),
            "groupby",
        )


def pair_counts(first, second, k):
    counts = np.zeros((k, k))
    np.add.at(counts, (first, second), 1)
    return counts


def runs(values):
    return np.array([(label, len(list(run))) for label, run in itertools.groupby(values.tolist())])


def on_labels(n, k, spell, n_draws):
    """The scripts draw ``n_draws`` surrogates, and their time is scaled up to our 999."""
    time = xr.date_range("1987-01-01", periods=n, unit="s")
    first, second = (labels_for(time, k, seed, spell) for seed in (0, 1))
    a, b, spells, rng = first.values, second.values, runs(first.values), np.random.default_rng(0)

    def shifted():
        return pair_counts(a, np.roll(b, rng.integers(n)), k)

    def permuted():
        series = np.repeat(*rng.permutation(spells).T)
        return pair_counts(series[:-1], series[1:], k)

    name, regimes = f"{n:,} labels, k={k}, spell {spell}", first.regimes
    compare(
        f"jaccard, {name}", lambda: regimes.jaccard(second), lambda: pd.crosstab(a, b), "crosstab"
    )
    compare(f"spells, {name}", regimes.spells, lambda: runs(a), "itertools")
    compare(
        f"occurrence, {name}",
        regimes.occurrence,
        lambda: pd.crosstab(time.month, a, normalize="index"),
        "crosstab",
    )
    for job, ours, draw in [
        ("agreement", lambda: regimes.agreement(second), shifted),
        ("transitions", regimes.transitions, permuted),
    ]:
        ours()
        peer = timed(lambda draw=draw: [draw() for _ in range(n_draws)])[0] * 999 / n_draws
        report(f"{job}, {name}", timed(ours)[0], peer, against="NumPy loop")


def run_fields(sizes):
    heading("Fields")
    for name, size in sizes.items():
        field = temperature(*size)
        fields(name, field, thorough=name == "paper")
        for form, convert in FORMS.items() if name == "paper" else ():
            fields(form, convert(field))


def run_labels(lengths, n_draws=100):
    heading("Labels (target: under 1 s each at 12,996)")
    for n, (k, spell) in itertools.product(lengths, [(4, 10), (30, 1)]):
        on_labels(n, k, spell, n_draws)


def beyond_memory(shape, chunks):
    """On a Zarr store, with two workers of 1 GB that may not spill to disk."""
    import resource  # not on Windows

    time = xr.date_range("1987-01-01", periods=shape[0])
    values = dask.array.random.default_rng(0).random(shape, np.float32, chunks=chunks)
    stored = xr.DataArray(values, {"time": time}, ("time", "y", "x"), name="sst")
    settings = {f"distributed.worker.memory.{key}": False for key in ("target", "spill", "pause")}
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "1GB", "host": "127.0.0.1"}
    with tempfile.TemporaryDirectory() as folder, dask.config.set(settings):
        stored.to_zarr(folder, consolidated=False, encoding={"sst": {"compressors": None}})
        field = xr.open_zarr(folder, consolidated=False).sst
        with Client(dashboard_address=None, **options) as client:
            one_pass = timed(lambda: field.max().compute(), repeat=2)[0]
            for job, call in [
                ("anomalies", lambda: field.regimes.anomalies().max().compute()),
                ("composite", lambda: labels_for(time, 4).regimes.composite(field)),
            ]:
                seconds = timed(call, repeat=1)[0]
                peak = max(client.run(lambda: resource.getrusage(0).ru_maxrss).values())
                note = f"{seconds / one_pass:.1f} plain passes, workers' peak {peak / 1e6:.2f} GB"
                report(f"{job}, chunks {chunks}", seconds, note=note)


def run_lazy(shape, chunkings):
    heading(f"Beyond memory: float32 {shape}")
    for chunks in chunkings:
        beyond_memory(shape, chunks)


def run(toy):
    run_fields({"toy": (400, 12)} if toy else SIZES)
    run_labels([300] if toy else [300, PAPER[0], 100_000], 5 if toy else 100)
    if not toy:  # starting worker processes takes seconds
        run_lazy((3000, 500, 500), [(30, 500, 500), (1, 500, 500), (3000, 50, 50)])
