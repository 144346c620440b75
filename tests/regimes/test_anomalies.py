import logging
import pickle
import warnings

import dask
import dask.array
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tests.regimes.lazy import metered, small_cluster
from tests.regimes.reloading import assert_reloads
from tests.regimes.samples import ari

YEAR = {"standard": 365.2425, "noleap": 365, "360_day": 360, "all_leap": 366, "julian": 365.25}
OUT_OF_CORE = {"xr_regimes.load_limit": 0}


def record(n=1100, calendar="standard", noise=1.0, freq="D", shape=(3, 4), start="1999-03-01"):
    """Kelvins: three harmonics, of other amplitudes in each cell, plus noise."""
    rng = np.random.default_rng(0)
    time = xr.date_range(start, periods=n, freq=freq, calendar=calendar)
    days = np.asarray((time - time[0]).total_seconds()) / 86400
    angle = 2 * np.pi * days[:, None, None] / YEAR[calendar]
    cycle = sum(rng.normal(size=shape) * np.cos(k * angle + k) * 4 / k for k in (1, 2, 3))
    coords = {"time": time, "lat": np.arange(shape[0]) / 3, "lon": np.arange(shape[1]) / 3 - 0.5}
    values = 290 + cycle + noise * rng.normal(size=cycle.shape)
    return xr.DataArray(values, coords, name="sst", attrs={"units": "K"})


def least_squares(field, reference=None, detrend=False):
    """Cell by cell with lstsq."""

    def design(time):
        years = (time.values - np.datetime64("1990")) / np.timedelta64(1, "D") / 365.2425
        waves = [f(2 * np.pi * k * years) for k in (1, 2, 3) for f in (np.cos, np.sin)]
        return np.column_stack([np.ones(years.size), *waves, *[years] * detrend])

    reference = field if reference is None else reference
    out, fitted, applied = field.astype(float), design(reference.time), design(field.time)
    for cell in np.ndindex(field.shape[1:]):
        values = reference.values[:, *cell].astype(float)
        if (valid := np.isfinite(values)).any():
            out.values[:, *cell] -= applied @ np.linalg.lstsq(fitted[valid], values[valid])[0]
    return out


def with_gaps(field):
    field = field.copy()
    field[:, 0, 0] = field[17] = field[100:400, 2, 2] = np.nan
    field[np.random.default_rng(1).random(len(field)) < 0.4, 1, 1] = np.nan
    return field


@pytest.mark.parametrize("calendar", YEAR)
def test_a_pure_cycle_leaves_nothing(calendar):
    assert abs(record(1900, calendar, noise=0).regimes.anomalies()).max() < 1e-7


@pytest.mark.parametrize("detrend", [False, True])
@pytest.mark.parametrize("base", [None, slice(500, None)])
def test_equals_least_squares_with_land_and_gaps(detrend, base):
    field = with_gaps(record())
    reference = base and field[base]
    ours = field.regimes.anomalies(detrend=detrend, reference=reference)
    xr.testing.assert_allclose(ours, least_squares(field, reference, detrend), atol=1e-5)


def test_float32_kelvins_keep_their_digits():
    field = record(noise=0.01).astype(np.float32)
    ours = field.regimes.anomalies()
    assert ours.dtype == np.float32
    np.testing.assert_allclose(ours, least_squares(field), atol=1e-8)


def test_one_season_a_year_stays_bounded():
    winters = record(2200).regimes.season("NDJF")
    ours = winters.regimes.anomalies()
    xr.testing.assert_allclose(ours, least_squares(winters), atol=1e-6)
    assert abs(ours).max() < 5
    assert abs(record(2200, noise=0).regimes.season("DJF").regimes.anomalies()).max() < 2e-3


def test_a_reference_is_not_carried_to_seasons_it_lacks():
    field = record()
    with pytest.raises(ValueError, match="does not cover the season"):
        field.regimes.anomalies(reference=field.regimes.season("NDJF"))
    with pytest.warns(UserWarning, match="less than a year"):
        assert abs(field[300:500].regimes.anomalies(reference=field[:300])).max() < 6
    frozen = field.copy()
    frozen[~field.time.dt.month.isin([6, 7, 8]).values, 1, 1] = np.nan
    ours = field.regimes.anomalies(reference=frozen)
    assert abs(ours).max() < 8
    assert ours[:, 1, 1].regimes.season("DJF").isnull().all()
    assert ours[:, 1, 1].regimes.season("JJA").notnull().all()


@pytest.mark.parametrize("base", [None, slice(380)])
def test_wide_fields_and_many_harmonics_give_what_their_cells_do_alone(base):
    field = record(401, shape=(3, 3000))
    field[::5, 2, -3:] = np.nan
    ours, alone = (
        part.regimes.anomalies(harmonics=5, standardize=True, reference=base and part[base])
        for part in (field, field[:, :, -5:])
    )
    xr.testing.assert_allclose(ours[:, :, -5:], alone, atol=1e-9)


def test_the_result_reloads(tmp_path):
    assert_reloads(with_gaps(record(calendar="noleap")).regimes.anomalies(), tmp_path)


@pytest.mark.parametrize("freq", ["MS", "ME"])
def test_six_harmonics_give_the_monthly_climatology(freq):
    field = record(100, freq=freq)
    months = field.groupby("time.month")
    expected = months - months.mean()
    np.testing.assert_allclose(field.regimes.anomalies(harmonics=6), expected, atol=1e-9)
    standardized = field.regimes.anomalies(harmonics=6, standardize=True)
    np.testing.assert_allclose(
        standardized, expected.groupby("time.month") / months.std(), atol=1e-5
    )
    one = field[[40]].regimes.anomalies(harmonics=6, reference=field)
    np.testing.assert_allclose(one, expected[[40]], atol=1e-9)


def test_yearly_values_lose_only_their_mean():
    field = record(30, freq="YS")
    np.testing.assert_allclose(field.regimes.anomalies(), field - field.mean("time"), atol=1e-9)


def test_standardizing_follows_the_seasons_and_spares_constant_cells():
    field = record(7300, noise=0)
    spread = 1 + 0.7 * np.cos(2 * np.pi * field.time.dt.dayofyear / 365)
    field = with_gaps(
        field + spread * field.copy(data=np.random.default_rng(0).normal(size=field.shape))
    )
    field[:, 2, 3] = -1.8
    field[::2, 2, 1], field[1::2, 2, 1] = -1.8, np.nan
    ours = field.astype(np.float32).regimes.anomalies(standardize=True)
    assert ours.units == "1"
    assert (ours.isnull() == field.isnull()).all()
    assert abs(ours[:, 2, [1, 3]]).max() == 0
    np.testing.assert_allclose(ours[:, :2].groupby("time.month").std(...), 1, atol=0.05)


def test_members_share_one_cycle():
    field = record()
    ensemble = xr.concat([field - 1, field + 1], "member").transpose("lat", "time", "member", "lon")
    ours = ensemble.regimes.anomalies()
    assert ours.dims == ensemble.dims
    np.testing.assert_allclose(
        ours.isel(member=1).transpose(*field.dims), least_squares(field) + 1, atol=1e-8
    )


def test_a_dataset_keeps_what_is_not_a_measurement():
    field = record().assign_attrs(standard_name="eastward_wind", valid_max=400)
    field.encoding = {"dtype": "int16", "scale_factor": 0.01}
    dataset = xr.Dataset(
        {
            "a": field,
            "b": field.assign_attrs(standard_name="northward_wind"),
            "nino": field[:, 0, 0].drop_vars(["lat", "lon"]).drop_attrs(),
            "ice_mask": (field > 290).drop_attrs(),
            "areacello": field[0].drop_vars("time").drop_attrs(),
            "time_bnds": (("time", "bnds"), np.ones((1100, 2))),
        }
    )
    before = dataset.copy(deep=True)
    ours = dataset.regimes.anomalies()
    xr.testing.assert_identical(dataset, before)
    others = ["ice_mask", "areacello", "time_bnds"]
    xr.testing.assert_identical(ours[others], dataset[others])
    np.testing.assert_allclose(ours.nino, least_squares(field)[:, 0, 0], atol=1e-8)
    assert ours.a.attrs == {
        "units": "K",
        "long_name": "eastward wind anomaly",
        "anomaly_of": "eastward_wind",
    }
    assert not ours.a.encoding
    np.testing.assert_allclose(ours.regimes.kinetic_energy(), ours.a**2)


@pytest.mark.parametrize("chunks", [None, {"time": 100}])
def test_undeclared_fills_are_missing(chunks):
    field = record()
    field[40:43] = -32767
    with pytest.warns(UserWarning, match="undeclared fill"):
        ours = (field.chunk(chunks) if chunks else field).regimes.anomalies().compute()
    xr.testing.assert_allclose(ours, least_squares(field.where(field > 0)), atol=1e-6)


def test_a_reference_is_matched_by_coordinate():
    field = record()
    expected = field.regimes.anomalies(reference=field[:800])
    other = field[:800].assign_coords(lon=(field.lon % 360).astype(np.float32)).sortby("lon")
    other = other.isel(lat=slice(None, None, -1)).T.rename(time="valid_time").rename("other")
    xr.testing.assert_allclose(field.regimes.anomalies(reference=other), expected)


def test_a_reference_may_have_another_calendar():
    field = record(noise=0, start="2000-01-01")
    model = record(noise=0, start="2000-01-01", calendar="360_day")
    assert abs(field.regimes.anomalies(reference=model)).max() < 1e-7


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f[:1].regimes.anomalies(), "leave no anomalies"),
        (lambda f: f[:0].regimes.anomalies(), "empty"),
        (lambda f: f[:, :0].regimes.anomalies(), "empty"),
        (lambda f: f[0].regimes.anomalies(), "one time dimension"),
        (lambda f: f.regimes.anomalies(harmonics=-1), "whole number"),
        (lambda f: f.regimes.anomalies(harmonics=10**6), "limited to 30"),
        (lambda f: f.where(f < 295, np.inf).regimes.anomalies(), "infinite"),
        (lambda f: f.astype(str).regimes.anomalies(), "real numbers"),
        (lambda f: f.drop_vars("time").regimes.anomalies(), "decode_cf"),
        (lambda f: f.assign_coords(time=f.time.shift(time=1)).regimes.anomalies(), "missing for 1"),
        (lambda f: f.regimes.anomalies(reference=slice("1999", "2000")), "xarray object"),
        (lambda f: f.regimes.anomalies(reference=f[:, 1:]), "another grid"),
        (lambda f: f[:, 0].regimes.anomalies(reference=f), "another grid"),
        (lambda f: f.regimes.anomalies(reference=f.assign_attrs(units="degC")), "Convert"),
        (lambda f: f.regimes.anomalies(reference=f.to_dataset(name="x")), "lacks"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(record())


@given(st.permutations(["time", "lat", "lon"]), st.integers(0, 99), st.booleans())
def test_layout_and_order_do_not_matter(dims, seed, standardize):
    field = with_gaps(record())
    moved = field[np.random.default_rng(seed).permutation(len(field)), ::-1].transpose(*dims)
    ours = moved.regimes.anomalies(standardize=standardize).transpose(*field.dims)
    expected = field.regimes.anomalies(standardize=standardize)
    xr.testing.assert_allclose(ours.reindex_like(field), expected, atol=1e-6)


@given(st.integers(1, 40), st.sampled_from(["h", "D", "10D", "MS"]), st.floats(0, 1), st.booleans())
def test_short_and_empty_records_give_bounded_anomalies_or_our_error(n, freq, share, detrend):
    field = record(n, freq=freq)
    field = field.where(np.random.default_rng(n).random(field.shape) >= share)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            ours = field.regimes.anomalies(detrend=detrend)
    except ValueError as error:
        assert "leave no anomalies" in str(error)
    else:
        assert (ours.isnull() == field.isnull()).all()
        assert (
            (ours**2).sum("time") <= ((field - field.mean("time")) ** 2).sum("time") + 1e-9
        ).all()


CHUNKINGS = [{"time": 100}, {"lat": 1}, {"time": (1, 0, 700, 399), "lon": 3}]


@pytest.mark.parametrize("limit", [0, "1GB"])
@pytest.mark.parametrize("chunks", CHUNKINGS)
@pytest.mark.parametrize("base", [None, slice(300, 1000)])
def test_lazy_equals_loaded(chunks, base, limit):
    field = with_gaps(record()).astype(np.float32)
    lazy, meter = metered(field, chunks)
    options = {"standardize": True, "detrend": True}
    with dask.config.set({"xr_regimes.load_limit": limit}):
        ours = lazy.regimes.anomalies(reference=base and lazy[base], **options)
    assert (meter.passes, ours.chunks) == (0, lazy.chunks)
    expected = field.regimes.anomalies(reference=base and field[base], **options)
    xr.testing.assert_allclose(ours.compute(), expected, atol=1e-5)


def test_a_graph_over_many_places_carries_the_dates_once():
    times = xr.date_range("1950-01-01", periods=20_000)
    values = dask.array.zeros((times.size, 10, 10), chunks=(-1, 1, 1))
    lazy = xr.DataArray(values, {"time": times}, ("time", "y", "x")).regimes.anomalies()
    assert len(pickle.dumps(dict(lazy.data.dask))) < 5 * times.nbytes


def test_lazy_ensembles_and_mixed_references():
    field = record(400)
    ensemble = xr.concat([field, field + 1, field * 2], "member")
    expected = ensemble.regimes.anomalies()
    lazy = ensemble.chunk(member=2, time=150, lat=2)
    with dask.config.set(OUT_OF_CORE):
        for data, reference in [
            (lazy, None),
            (lazy.persist(), None),
            (lazy, ensemble),
            (ensemble, lazy),
        ]:
            ours = data.regimes.anomalies(reference=reference)
            assert ours.chunks
            xr.testing.assert_allclose(ours.compute(), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("chunks", "limit", "standardize", "passes"),
    [
        ({"time": 100}, "1GB", True, 1),
        ({"lat": 1}, 0, True, 1),
        ({"time": 100}, 0, False, 2),
        ({"time": 100}, 0, True, 3),
    ],
)
def test_passes(chunks, limit, standardize, passes):
    lazy, meter = metered(record(), chunks)
    with dask.config.set({"xr_regimes.load_limit": limit}):
        lazy.regimes.anomalies(standardize=standardize).max().compute()
    assert meter.passes == pytest.approx(passes)


def test_a_kept_fit_saves_a_pass_each_time():
    from xr_regimes.numerics.fields.lazy_cycle import with_cycles_fitted

    lazy, meter = metered(record(), {"time": 100, "lat": 2})
    with dask.config.set(OUT_OF_CORE):
        kept = with_cycles_fitted((2 * lazy.regimes.anomalies(standardize=True)).data)
    assert meter.passes == pytest.approx(2)
    np.testing.assert_allclose(kept, 2 * record().regimes.anomalies(standardize=True), atol=1e-8)
    assert meter.passes == pytest.approx(3)


@pytest.mark.parametrize("scheduler", ["threads", "distributed"])
def test_few_chunks_are_held_at_once(scheduler):
    field = record(1200, shape=(8, 10))
    lazy, meter = metered(field, {"time": 12})
    # A slice and a join are where dask's own bind fails.
    lazy = xr.concat([lazy[1:600], lazy[600:]], "time")
    is_local = scheduler == "threads"
    runner = dask.config.set(scheduler="threads", num_workers=2) if is_local else small_cluster()
    with runner, dask.config.set(OUT_OF_CORE):
        largest = lazy.regimes.anomalies().max().compute()
    assert largest == pytest.approx(field[1:].regimes.anomalies().max().item())
    assert meter.passes == pytest.approx(2, abs=0.01)
    assert meter.peak < 0.2


def test_a_fit_is_not_confused_with_other_work_on_the_same_anomalies(caplog):
    lazy = record(400).chunk(time=100, lat=2)
    with small_cluster(), dask.config.set(OUT_OF_CORE):
        anomalies = lazy.regimes.anomalies()
        pending = anomalies.max().persist()  # the scheduler remembers all that led to this
        pending.compute()
        logger = logging.getLogger("distributed.scheduler")
        logger.addHandler(caplog.handler)
        labels = anomalies.regimes.kmeans(2).labels
        logger.removeHandler(caplog.handler)
    assert "run_spec" not in caplog.text
    assert ari(labels, record(400).regimes.anomalies().regimes.kmeans(2).labels) > 0.9


def test_after_a_peer_to_peer_rechunk_and_on_persisted_chunks():
    field = record(400)
    with small_cluster(), dask.config.set(OUT_OF_CORE):
        shuffled = field.chunk(lat=1).data.rechunk((100, 3, 4), method="p2p")
        for lazy in (field.copy(data=shuffled), field.chunk(time=100).persist()):
            xr.testing.assert_allclose(
                lazy.regimes.anomalies().compute(), field.regimes.anomalies(), atol=1e-8
            )
            fit = lazy.regimes.anomalies().regimes.kmeans(1)
            assert fit.inertia == pytest.approx(field.regimes.anomalies().regimes.kmeans(1).inertia)
