"""What must not change a result, and what must never crash."""

import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.drifters.samples import scattered, zonal_flow

SEEDS = st.integers(0, 2**32 - 1)
STILL = zonal_flow(0, lon=(-180, 171), lat=(-90, 90))


@st.composite
def walks(draw):
    """A few drifters that wander about one place, which may be the dateline or near a pole."""
    rng = np.random.default_rng(draw(SEEDS))
    n, length = draw(st.integers(2, 5)), draw(st.integers(20, 50))
    lon, lat = draw(st.sampled_from([(0, 0), (180, -55), (-100, 89), (20, 70)]))
    steps = rng.normal(0, 0.02, (2, n, length)).cumsum(axis=2).reshape(2, -1)
    hours = rng.choice([6, 6, 6, 6, 12], (n, length)).cumsum(axis=1).ravel()
    columns = {
        "id": np.repeat(rng.choice(1000, n, replace=False), length),
        "time": np.datetime64("2020-01-01", "ns") + hours.astype("m8[h]"),
        "lon": lon + steps[0],
        "lat": lat + steps[1],
    }
    return xr.Dataset({name: ("row", column) for name, column in columns.items()})


def analysis(dataset, through=lambda result: result):
    groups = through(through(dataset).drifters.cluster(20))
    bins = through(dataset.drifters.bin(60, 30).drifters.mean_flow())
    one = dataset.drifters.cluster(dataset.sizes["row"])
    kappa = through(one).drifters.diffusivity(max_lag="2D", plateau=("1D", "2D"))
    return [groups, groups.drifters.mean_flow(), bins.drifters.to_grid(2), kappa]


@given(walks(), SEEDS)
def test_the_order_of_rows_does_not_matter(dataset, seed):
    shuffled = dataset.isel(row=np.random.default_rng(seed).permutation(dataset.sizes["row"]))
    for result, expected in zip(analysis(shuffled), analysis(dataset), strict=True):
        xr.testing.assert_identical(result, expected)


@given(walks(), SEEDS)
def test_whole_turns_of_longitude_do_not_matter(dataset, seed):
    turns = np.random.default_rng(seed).integers(-1, 2, dataset.sizes["row"])
    turned = dataset.assign(lon=dataset.lon + 360 * turns)
    for result, expected in zip(analysis(turned), analysis(dataset), strict=True):
        xr.testing.assert_allclose(result, expected, rtol=1e-6, atol=1e-6)


@settings(max_examples=5)
@given(walks())
def test_reloading_between_calls_does_not_matter(dataset):
    def reloaded(result):
        with tempfile.TemporaryDirectory() as folder:
            result.to_netcdf(Path(folder, "result.nc"))
            return xr.load_dataset(Path(folder, "result.nc"))

    for result, expected in zip(analysis(dataset, reloaded), analysis(dataset), strict=True):
        xr.testing.assert_identical(result, expected)


@given(st.integers(1, 3000), st.floats(0, 1), st.integers(0, 3), SEEDS)
def test_sizes_are_even_anywhere_on_the_globe(n, share, digits, seed):
    rng = np.random.default_rng(seed)
    lon, lat = rng.normal(180, 20, n), np.minimum(rng.normal(85, 4, n), 90)
    m = max(1, round(n**share))
    counts = scattered(lon.round(digits), lat.round(digits)).drifters.cluster(m).counts.values
    assert (len(counts), counts.sum()) == (round(n / m), n) and np.ptp(counts) <= 1


@st.composite
def degenerate(draw):
    n = draw(st.integers(0, 12))

    def column(*values):
        pool = draw(st.lists(st.sampled_from(values), min_size=1, max_size=3))
        return "row", np.array(draw(st.lists(st.sampled_from(pool), min_size=n, max_size=n)), float)

    days = draw(
        st.sampled_from([np.arange(n) / 4, np.arange(n) * 3.0, column(0, 1e-7, 12, np.nan)[1]])
    )
    columns = {
        "id": column(0, 1, 2.5),
        "time": ("row", days, {"units": "days since 2000-01-01"}),
        "lon": column(0, 0.01, 180, -180, 359.9, np.nan, 1e20),
        "lat": column(0, 0.01, 90, -90, 89.99, np.inf),
    }
    if draw(st.booleans()):
        units = {"units": draw(st.sampled_from(["m/s", ""]))}
        columns |= {name: (*column(0, 0.1, -0.3, 50, 1e15, np.nan), units) for name in "uv"}
    return xr.Dataset(columns)


def outcome(call):
    """The result, or None if the call raised an error that this package worded."""
    try:
        return call()
    except ValueError as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        if "xr_regimes" not in Path(frame.filename).parts or not frame.line.startswith("raise"):
            raise
        return None


@settings(max_examples=10 * settings().max_examples)
@given(degenerate(), st.integers(1, 4), st.booleans())
def test_degenerate_tables_give_a_valid_result_or_a_clear_error(dataset, m, use_bins):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("error", RuntimeWarning)
        groups = outcome(
            lambda: dataset.drifters.bin(m, m) if use_bins else dataset.drifters.cluster(m)
        )
        if groups is None:
            return
        flow = groups.drifters.mean_flow()
        assert flow.counts.sum() == groups.u.count() and np.isfinite(flow.u + flow.radius).all()
        for call in (
            lambda: flow,
            lambda: groups.drifters.diffusivity(plateau=("0D", "3D")),
            lambda: flow.drifters.ztest(STILL),
            lambda: flow.drifters.to_grid(5),
        ):
            for variable in (outcome(call) or {}).values():
                assert not np.isinf(variable).any()


def test_errors_of_other_libraries_do_not_count_as_clear():
    with pytest.raises(ValueError, match="broadcast"):
        outcome(lambda: np.zeros(2) + np.zeros(3))
