"""Every layout gives the same table."""

import cftime
import numpy as np
import pandas as pd
import pytest
import xarray as xr

N, LENGTH = 12, 120
COLUMNS = ("time", "lon", "lat", "u", "v", "sst")


def columns(obs, names=COLUMNS):
    return {name: ("obs", obs[name].values, obs[name].attrs) for name in names}


def contiguous(obs):
    sizes = ("traj", [LENGTH] * 6 + [0] + [LENGTH] * 6, {"sample_dimension": "obs"})
    ids = ("traj", [*range(6), 99, *range(6, N)], {"cf_role": "trajectory_id"})
    return xr.Dataset(columns(obs) | {"count": sizes, "name": ids})


def wrong_sample_dimension(obs):
    dataset = contiguous(obs)
    dataset["count"].attrs["sample_dimension"] = "traj"
    return dataset


def clouddrift(obs):
    """No CF roles, ids that fall, and per-drifter times and places beside the real ones."""
    flipped = obs.isel(obs=np.arange(N * LENGTH).reshape(N, LENGTH)[::-1].ravel())
    per_drifter = {
        "rowsize": [LENGTH] * N,
        "id": np.arange(N)[::-1],
        "WMO": np.zeros(N),
        "deploy_date": flipped.time.values[::LENGTH],
    }
    dataset = xr.Dataset(columns(flipped) | {k: ("traj", v) for k, v in per_drifter.items()})
    dataset["deploy_lon"] = ("traj", np.zeros(N), {"units": "degrees_east"})
    return dataset.rename(u="ve", v="vn")


def indexed(obs):
    by_time = obs.isel(obs=np.argsort(obs.time.values, kind="stable"))
    index = ("obs", N - 1 - by_time.id.values, {"instance_dimension": "station"})
    ids = ("station", np.arange(N)[::-1], {"cf_role": "trajectory_id"})
    return xr.Dataset(columns(by_time) | {"which": index, "name": ids})


def padded(obs):
    """With a row and two columns that are wholly missing."""
    arrays = {
        name: (("trajectory", "obs"), obs[name].values.reshape(N, LENGTH), obs[name].attrs)
        for name in COLUMNS
    }
    return xr.Dataset(arrays).pad(trajectory=(0, 1), obs=(1, 1))


def by_time(obs):
    return flat(obs).to_dataframe().set_index(["id", "time"]).to_xarray()


def flat(obs):
    return xr.Dataset(columns(obs, ("id", *COLUMNS)))


def upper_case(obs):
    names = {"id": "ID", "time": "Time", "lon": "LONGITUDE", "lat": "Latitude", "u": "U", "v": "V"}
    return flat(obs).drop_attrs().rename(names)


def undecoded(obs):
    hours = (obs.time.values - np.datetime64("1999-01-01")) / np.timedelta64(1, "h")
    packed = np.round(obs.sst.values * 1e9).astype(np.int64)
    return flat(obs).assign(
        time=("obs", hours, {"units": "hours since 1999-01-01"}),
        sst=("obs", packed, {"scale_factor": 1e-9, "_FillValue": -1}),
    )


LAYOUTS = {
    "contiguous": contiguous,
    "wrong sample_dimension": wrong_sample_dimension,
    "clouddrift": clouddrift,
    "indexed": indexed,
    "padded": padded,
    "padded, transposed": lambda obs: padded(obs).transpose(),
    "by time": by_time,
    "by time, transposed": lambda obs: by_time(obs).transpose(),
    "stacked": lambda obs: by_time(obs).stack(row=["time", "id"]),
    "indexed by time": lambda obs: flat(obs).to_dataframe().set_index("time").to_xarray(),
    "big-endian": lambda obs: flat(obs).assign(id=("obs", obs.id.values.astype(">i4"))),
    "upper case": upper_case,
    "undecoded": undecoded,
    "0 to 360": lambda obs: flat(obs).assign(lon=("obs", obs.lon.values + 360)),
    "declared west": lambda obs: flat(obs).assign(lon=("obs", -obs.lon.values, {"units": "degW"})),
}


def assert_same_tracks(result, expected):
    for name in ("id", "time"):
        np.testing.assert_array_equal(result[name], expected[name])
    for name in COLUMNS[1:]:
        np.testing.assert_allclose(result[name], expected[name], atol=1e-9)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_gives_the_table_and_is_not_modified(obs, layout):
    dataset = LAYOUTS[layout](obs)
    before = dataset.copy(deep=True)
    result = dataset.drifters.observations()
    assert_same_tracks(result, obs)
    assert set(result.data_vars) == {"u", "v", "sst"}
    xr.testing.assert_identical(dataset, before)
    xr.testing.assert_identical(result.drifters.observations(), result)


def copernicus(track, platform):
    def at_level(values, level):
        array = np.full((LENGTH, 3), np.nan)
        array[:, level] = values
        return ("TIME", "DEPTH"), array

    flags = {"flag_values": [1, 4], "flag_meanings": "good_data bad_data"}
    return xr.Dataset(
        {
            "EWCT": at_level(track.u, 2),
            "NSCT": at_level(track.v, 2),
            "sst": at_level(track.sst, 0),
            "DEPH": (("TIME", "DEPTH"), np.ones((LENGTH, 3))),
            "POSITION_QC": ("POSITION", np.ones(LENGTH), flags),
        },
        {"TIME": track.time.values, "LATITUDE": track.lat.values, "LONGITUDE": track.lon.values},
        {"platform_code": platform},
    )


def test_files_of_one_drifter_each_can_be_joined(obs):
    files = [copernicus(obs.isel(obs=obs.id == i), f"{i:02}") for i in range(N)]
    joined = xr.concat([file.drifters.observations() for file in files[::-1]], "obs")
    result = joined.drifters.observations()
    assert_same_tracks(result.assign_coords(id=result.id.astype(int)), obs)


def test_positions_flagged_bad_are_dropped(obs):
    file = copernicus(obs.isel(obs=obs.id == 0), "a")
    file.POSITION_QC[5] = 4
    result = file.drifters.observations()
    assert result.attrs["n_missing"] == 1
    assert obs.time.values[5] not in result.time.values


@pytest.mark.parametrize("kind", ["noleap", "elapsed", "seconds"])
def test_model_times_give_the_same_statistics(groups, tracks, kind):
    elapsed = tracks.time.values - tracks.time.values[0]
    seconds = elapsed / np.timedelta64(1, "s")
    time = {
        "noleap": ("obs", cftime.num2date(seconds, "seconds since 0001-02-20", "noleap")),
        "elapsed": ("obs", elapsed),
        "seconds": ("obs", seconds, {"units": "seconds"}),
    }[kind]
    result = tracks.assign_coords(time=time).drifters.cluster(120).drifters.diffusivity()
    np.testing.assert_allclose(result.kappa, groups.drifters.diffusivity().kappa)


def test_unusual_names_can_be_given(obs):
    names = {"id": "tag", "time": "when", "lon": "x", "lat": "y", "u": "a", "v": "b"}
    dataset = flat(obs).drop_attrs().rename(names)
    with pytest.raises(ValueError, match=r"Found no lon among 'tag'.*lon=\.\.\."):
        dataset.drifters.observations()
    with pytest.raises(ValueError, match=r"at another place.*id=\.\.\."):
        dataset.drifters.observations(lon="x", lat="y")
    assert_same_tracks(dataset.drifters.observations(**names), obs)


def test_a_row_number_called_id_does_not_hide_the_drifter(obs):
    dataset = flat(obs).rename(id="Drifter ID").assign(id=("obs", np.arange(N * LENGTH)))
    assert_same_tracks(dataset.drifters.observations(), obs)


def test_winds_are_not_taken_for_the_drift(obs):
    windy = flat(obs).rename(u="eastward_wind", v="northward_wind")
    result = windy.drifters.observations()
    assert result.attrs["velocity_source"] == "positions"
    assert "eastward_wind" in result


def grid(n):
    axes = {"time": pd.date_range("2000", periods=3), "lat": range(3), "lon": range(n)}
    return xr.DataArray(np.zeros((3, 3, n)), axes).to_dataset(name="sst")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda obs: grid(4), "axes of a grid"),
        (lambda obs: grid(3), "axes of a grid"),
        (lambda obs: padded(obs).expand_dims(run=2), "not trajectories"),
        (lambda obs: contiguous(obs).isel(obs=slice(50)), "adds up to 1440, but there are 50"),
        (lambda obs: clouddrift(obs).isel(traj=0), "adds up to 120, but there are 1440"),
        (lambda obs: clouddrift(obs).drop_vars("rowsize"), "needs its rowsize"),
        (lambda obs: flat(obs).assign(lon=("obs", obs.lon.values * 1e5)), "metres"),
        (lambda obs: flat(obs).assign(lat=("obs", obs.lat.values, {"units": "km"})), "found km"),
        (lambda obs: flat(obs).assign(time=("obs", obs.lat.values)), "no usable units"),
        (lambda obs: upper_case(obs).assign(lat=("obs", obs.lat.values)), "could be lat"),
        (
            lambda obs: (
                upper_case(obs)
                .rename(U="uo", V="vo")
                .assign(ucur=obs.u.variable, vcur=obs.v.variable)
            ),
            "could be the velocity",
        ),
    ],
)
def test_what_is_not_a_set_of_tracks_is_refused(obs, spoil, message):
    with pytest.raises(ValueError, match=message):
        spoil(obs).drifters.observations()
