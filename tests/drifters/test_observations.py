"""Cleaning rows, and finding velocities."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.drifters import reference
from tests.drifters.samples import released, zonal_flow

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
METRES_PER_DEGREE = np.pi * reference.RADIUS / 180


def track(hours, lon, lat):
    time = pd.Timestamp("2024") + pd.to_timedelta(hours, "h")
    return pd.DataFrame({"time": time, "lon": lon, "lat": lat}).to_xarray()


def with_velocity(tracks, scale, units):
    attrs = {"units": units} if units else {}
    return tracks.assign({name: ("obs", tracks[name].values * scale, attrs) for name in "uv"})


@pytest.mark.parametrize("window", [None, "20h", "0s"])
def test_differences_match_the_reference_on_tracks_with_holes(tracks, window):
    kept = np.random.default_rng(0).random(tracks.sizes["obs"]) < 0.65
    obs = tracks.drop_vars(["u", "v"]).isel(obs=kept).drifters.observations(window=window)
    table = reference.table_of(obs)
    pieces = reference.unbroken_tracks(table, reference.DAY)
    seconds = pd.Timedelta(window or "3h").total_seconds()
    expected = np.concatenate([reference.differenced(piece, seconds) for piece in pieces])
    assert len(pieces) > 15
    np.testing.assert_allclose(table.w, expected, atol=1e-5)


def test_the_dateline_is_an_ordinary_place():
    obs = track([0, 12, 24], [179.9, 180.0, -179.9], 60).drifters.observations()
    np.testing.assert_allclose(obs.u, 0.05 * METRES_PER_DEGREE / 43200, rtol=1e-5)
    np.testing.assert_array_equal(obs.lon, [179.9, -180, -179.9])


@pytest.mark.parametrize("pole", [1, -1])
def test_a_track_through_the_pole_keeps_its_speed(pole):
    lat = pole * np.array([89.98, 89.99, 90, 89.99, 89.98])
    obs = track(np.arange(5), [10, 10, 10, -170, -170], lat).drifters.observations()
    speed = 0.01 * METRES_PER_DEGREE / 3600
    np.testing.assert_allclose(obs.v, pole * speed * np.array([1, 1, 1, -1, -1]), rtol=1e-4)
    np.testing.assert_allclose(obs.u, 0, atol=1e-6)


def test_no_difference_crosses_a_hole_unless_max_gap_allows():
    holed = track([0, 6, 12, 732, 738, 1500], [0, 0.01, 0.02, 5, 5.01, 9], 0)
    obs = holed.drifters.observations()
    np.testing.assert_allclose(obs.u, [0.01 * METRES_PER_DEGREE / 21600] * 5 + [np.nan])
    assert obs.attrs["max_gap_seconds"] == 86400
    bridged = holed.drifters.observations(max_gap="40D")
    assert bridged.u.notnull().all()
    xr.testing.assert_identical(obs.drifters.observations(max_gap="40D"), bridged)


def test_sparse_records_get_a_longer_max_gap():
    obs = track(240 * np.arange(5), np.arange(5.0), 0).drifters.observations()
    assert obs.attrs["max_gap_seconds"] == 40 * 86400
    assert obs.u.notnull().all()


def test_repeated_and_missing_rows_are_dropped_and_counted(tracks, obs):
    rows = np.random.default_rng(0).permutation(np.r_[np.arange(1440), 3, 3, 700])
    blank = tracks.isel(obs=[0, 1]).assign_coords(lat=("obs", [np.nan, 999.999]))
    result = xr.concat([tracks.isel(obs=rows), blank], "obs").drifters.observations()
    xr.testing.assert_equal(result, obs)
    assert (result.attrs["n_repeated"], result.attrs["n_missing"]) == (3, 2)
    xr.testing.assert_identical(result.drifters.observations(), result)


def test_the_repeat_that_is_kept_does_not_depend_on_the_order(tracks):
    other = tracks.isel(obs=[7]).assign(u=("obs", [np.nan])).assign_coords(lon=("obs", [-31.0]))
    for parts in ([tracks, other], [other, tracks]):
        assert xr.concat(parts, "obs").drifters.observations().lon[7] == tracks.lon[7]


def test_text_ids_name_the_same_drifters(tracks, obs):
    names = np.array([f" buoy {i:02}".encode() for i in tracks.id.values])
    result = tracks.assign_coords(id=("obs", names)).drifters.observations()
    assert result.id.values[-1] == "buoy 11"
    xr.testing.assert_equal(result.drop_vars("id"), obs.drop_vars("id"))


@pytest.mark.parametrize("sampling", ["random", "bursts"])
def test_raw_fixes_give_ocean_speeds_and_not_position_noise(sampling):
    rng = np.random.default_rng(0)
    steps = rng.exponential(0.5, 2000) if sampling == "random" else np.tile([0.01] * 4 + [2], 400)
    hours = np.cumsum(steps)
    lon = (0.2 * 3600 * hours + rng.normal(0, 300, 2000)) / METRES_PER_DEGREE
    obs = track(hours, lon, 0).drifters.observations()
    assert np.sqrt(((obs.u - 0.2) ** 2).mean()) < 0.025


def test_a_stray_fix_warns_with_the_speed_and_spoils_no_mean(tracks):
    lat = tracks.lat.values.copy()
    lat[50] = 0
    for given, blank in ((tracks, [50]), (tracks.drop_vars(["u", "v"]), [49, 50, 51])):
        with pytest.warns(UserWarning, match=r"positions imply speeds of up to \d\d"):
            obs = given.assign_coords(lat=("obs", lat)).drifters.observations()
        assert list(np.flatnonzero(obs.u.isnull())) == blank


def test_a_track_of_one_point_is_kept_without_a_velocity():
    obs = track([0], [5.0], [5.0]).drifters.observations()
    assert obs.sizes["obs"] == 1 and obs.u.isnull().all()
    with pytest.raises(ValueError, match="None of the 1 observations has a velocity"):
        obs.drifters.cluster(1)


@pytest.mark.parametrize(
    ("scale", "units"),
    [
        (100, "cm/s"),
        (100, "centimeters per second"),
        (1000, "mm s^-1"),
        (1, "meter/second"),
        (1, "M.S-1"),
        (86.4, "km/day"),
        (3600 / 1852, "knots"),
        (100, ""),
        (1, "unknown"),
    ],
)
def test_velocities_come_out_in_metres_per_second(tracks, scale, units):
    obs = with_velocity(tracks, scale, units).drifters.observations()
    np.testing.assert_allclose(obs.u, tracks.u)
    assert obs.v.units == "m s-1"


def test_centimetres_labelled_as_metres_are_found_out(tracks):
    with pytest.warns(UserWarning, match="labelled 'm/s', but match the positions as cm/s"):
        obs = with_velocity(tracks, 100, "m/s").drifters.observations()
    np.testing.assert_allclose(obs.u, tracks.u)


@pytest.mark.parametrize(
    ("scale", "message"), [(1e-5, "neither"), (0, "neither"), (np.nan, "no values")]
)
def test_unusable_velocities_are_recomputed(tracks, scale, message):
    with pytest.warns(UserWarning, match=message):
        obs = with_velocity(tracks, scale, "unknown").drifters.observations()
    xr.testing.assert_identical(obs, tracks.drop_vars(["u", "v"]).drifters.observations())


@pytest.mark.parametrize("fill", [999.999, 999.9999, -999, 9999, -1e34, 9.96921e36, np.inf])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_undeclared_fills_are_missing(tracks, fill, dtype):
    spoiled = with_velocity(tracks, 100, "cm/s").reset_coords().copy(deep=True)
    for row, name in enumerate(["u", "lon", "lat"]):
        spoiled[name] = spoiled[name].astype(dtype)
        spoiled[name][row] = fill
    obs = spoiled.drifters.observations()
    assert obs.attrs["n_missing"] == 2
    assert np.isnan([obs.u[0], obs.v[0]]).all()
    np.testing.assert_allclose(obs.u[1:], tracks.u[3:], rtol=1e-6)


def test_a_fill_is_missing_in_a_measurement_but_a_pressure_of_999_is_not(tracks):
    sst, pressure = tracks.sst.values.copy(), np.full(1440, 1001.0)
    sst[0], pressure[0] = 999.9999, 999
    obs = tracks.assign(sst=("obs", sst), slp=("obs", pressure)).drifters.observations()
    assert np.isnan(obs.sst[0]) and obs.slp[0] == 999


def test_minus_99_is_a_longitude_but_no_latitude():
    obs = track([0, 2000, 4000, 6000], [-99, 10, 10, 999], [5, 5, -99, 5]).drifters.observations()
    assert list(obs.lon) == [-99, 10]


def test_longitudes_positive_west_are_refused(tracks, obs):
    for dataset in (tracks, obs):
        with pytest.raises(ValueError, match="positive west"):
            dataset.assign_coords(lon=-dataset.lon).drifters.cluster(100)


def test_a_purely_northward_drift_is_not_taken_for_positive_west():
    drift = released(zonal_flow(0, 0.2), 3, 5, rms=0)
    noise = np.random.default_rng(0).normal(0, 1e-3, (2, 60))
    noisy = drift.assign(u=drift.u + noise[0]).assign_coords(lon=drift.lon + noise[1])
    assert noisy.drifters.observations().attrs["velocity_source"] == "u, v"


def test_a_window_asks_for_differences_once(tracks):
    smooth = tracks.drifters.observations(window="2D")
    assert smooth.u.std() < 0.9 * tracks.u.std()
    xr.testing.assert_identical(smooth.drifters.observations(window="2D"), smooth)


@pytest.mark.parametrize("form", ["flag", "boolean", "words", "date"])
def test_drogued_keeps_the_rows_before_the_loss(tracks, form):
    lost = np.where(tracks.id < 6, np.datetime64("2000-01-11"), np.datetime64("NaT", "D"))
    on = ~(tracks.time.values >= lost)
    name, values = {
        "flag": ("Drogue", on.astype(float)),
        "boolean": ("drogue_status", on),
        "words": ("drogue", np.where(on, "ON", "off")),
        "date": ("drogue_lost_date", lost),
    }[form]
    obs = tracks.assign({name: ("obs", values)}).drifters.observations(drogued=True)
    np.testing.assert_array_equal(obs.lon, tracks.lon[on])
    assert obs.attrs["n_undrogued"] == 6 * 80
    xr.testing.assert_identical(obs.drifters.observations(drogued=True), obs)


@pytest.mark.parametrize(
    ("drogue", "message"), [(None, "needs a variable"), (15, "holds 15"), (0, "no observation")]
)
def test_drogued_is_refused_without_a_usable_flag(tracks, drogue, message):
    dataset = tracks if drogue is None else tracks.assign(drogue=("obs", np.full(1440, drogue)))
    with pytest.raises(ValueError, match=message):
        dataset.drifters.observations(drogued=True)


@pytest.mark.parametrize("value", [2, "2", "-1D", "soon", "1M", np.timedelta64("NaT", "s")])
def test_a_duration_needs_a_unit_and_a_length(tracks, value):
    with pytest.raises(ValueError, match="max_gap must be a positive duration"):
        tracks.drifters.observations(max_gap=value)


def test_zeros_written_for_no_fix_are_no_position():
    hours = np.arange(20)
    has_fix = (hours < 8) | (hours > 11)
    lon, lat = 10 + 0.01 * hours, np.full(20, 60.0)
    obs = track(hours, lon * has_fix, lat * has_fix).drifters.observations()
    xr.testing.assert_equal(
        obs.u, track(hours[has_fix], lon[has_fix], lat[has_fix]).drifters.observations().u
    )
    assert obs.attrs["n_missing"] == 4


@pytest.mark.parametrize("step", [0.01, 0])
def test_a_track_may_start_at_zero_zero(step):
    hours = np.arange(20)
    assert track(hours, step * hours, 0.0 * hours).drifters.observations().sizes["obs"] == 20
