"""What must not depend on how the data are stored, and what must never crash."""

import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from threadpoolctl import threadpool_limits

from tests.regimes.reloading import assert_reloads
from tests.regimes.samples import as_field, red_noise

METHODS = st.sampled_from(["kmeans", "som", "infomap"])
FIELDS = st.builds(
    red_noise,
    st.integers(30, 200),
    st.tuples(st.integers(2, 14), st.integers(2, 14)),
    st.integers(0, 999),
)


def with_land(field):
    step = float(field.lon[1] - field.lon[0])
    return field.reindex(lon=[*field.lon.values, field.lon.values[-1] + step])


REARRANGEMENTS = [
    lambda field: field.transpose("lon", "time", "lat"),
    lambda field: field.isel(lat=slice(None, None, -1)),
    lambda field: field.isel(time=slice(None, None, -1)),
    lambda field: field.assign_coords(lon=field.lon + 360),
    lambda field: field.chunk(time=17),
    with_land,
]


@given(FIELDS, METHODS, st.lists(st.sampled_from(REARRANGEMENTS), min_size=1, unique=True))
def test_results_ignore_the_layout(field, method, changes):
    expected = getattr(field.regimes, method)()
    for change in changes:
        field = change(field)
    result = getattr(field.regimes, method)()
    xr.testing.assert_equal(result.labels.sortby("time"), expected.labels)
    np.testing.assert_allclose(result.inertia, expected.inertia, rtol=1e-6)
    ordered = result.centroids.sortby("lat").transpose("regime", "lat", "lon")
    np.testing.assert_allclose(ordered[..., : expected.sizes["lon"]], expected.centroids)


@settings(max_examples=6)
@given(FIELDS, METHODS, st.sampled_from([None, 2]), st.sampled_from(["standard", "360_day"]))
def test_ensemble_results_reload_and_still_predict(field, method, n_eofs, calendar):
    time = xr.date_range("2000", periods=len(field), calendar=calendar)
    members = xr.concat([field, field * 0.9], xr.DataArray(["r1", "r2"], dims="member_id"))
    ds = xr.Dataset({"a": members, "b": members**2}).assign_coords(time=time)
    result = getattr(ds.regimes, method)(n_eofs=n_eofs)
    with tempfile.TemporaryDirectory() as folder:
        for saved in (result.regimes.predict(ds), result.regimes.project(ds), result):
            assert_reloads(saved, Path(folder))
        reloaded = xr.load_dataset(Path(folder) / "result.nc")
    xr.testing.assert_identical(reloaded.regimes.predict(ds), result.regimes.predict(ds))


@pytest.mark.parametrize("method", ["kmeans", "som", "infomap"])
def test_the_thread_count_changes_no_label(method):
    field = red_noise(2500, (30, 30)).astype(np.float32)
    with threadpool_limits(1):
        alone = getattr(field.regimes, method)()
    xr.testing.assert_equal(getattr(field.regimes, method)().labels, alone.labels)


AWKWARD = st.sampled_from([0.0, 1.0, 1.0, -1.0, 290.0, 2.0**-100, 2.0**60, -999.0, np.nan, np.nan])
DEGENERATE = st.tuples(st.integers(0, 9), st.integers(1, 3), st.integers(1, 3)).flatmap(
    lambda shape: arrays(np.float32, shape, elements=AWKWARD | st.floats(-4, 4, width=16))
)
OPTIONS = st.fixed_dictionaries(
    {
        "gaps": st.sampled_from(["auto", "drop", "fill"]),
        "n_eofs": st.sampled_from([None, 1, 7, 0.9]),
    }
)


def attempt(call):
    """The result, or None after an error that the package itself raised."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            warnings.simplefilter("error", RuntimeWarning)
            return call()
    except (ValueError, TypeError) as error:
        origin = traceback.extract_tb(error.__traceback__)[-1]
        if "xr_regimes" not in Path(origin.filename).parts or "raise " not in origin.line:
            raise
        return None


@settings(max_examples=settings().max_examples * 6)
@given(DEGENERATE, METHODS, OPTIONS)
def test_degenerate_data_give_a_valid_result_or_our_own_error(values, method, options):
    field = as_field(values)
    arguments = {"kmeans": {"k": 2, "n_init": 2}, "som": {"epochs": 2}, "infomap": {"thr": 0}}
    attempt(lambda: field.regimes.sweep(k=[1, 2, 3], n_init=1, **options))
    result = attempt(lambda: getattr(field.regimes, method)(**arguments[method], **options))
    if result is None:
        return
    labels = result.labels.values
    assert np.bincount(labels[labels >= 0], minlength=result.regime.size).tolist() == list(
        result.counts
    )
    assert np.isfinite(result.distance[labels >= 0]).all()
    silhouette = attempt(lambda: result.regimes.silhouette(field))
    assert silhouette is None or (abs(silhouette[labels >= 0]) <= 1).all()
    predicted = attempt(lambda: result.regimes.predict(field))
    assert np.isin(predicted, [-1, *result.regime.values]).all()
    assert not np.isinf(attempt(lambda: result.regimes.project(field))).any()
    assert attempt(lambda: result.regimes.match(result)).counts.sum() == result.counts.sum()
    for transform in (None, abs):
        test = attempt(lambda t=transform: result.regimes.noise_test(field, n=2, transform=t))
        assert test is None or 0 < test.p_value <= 1
    stability = attempt(lambda: result.regimes.stability(field, n=2))
    assert stability is None or -1 <= stability.classifiability <= 1
