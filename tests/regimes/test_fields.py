"""Files as people have them: other names, layouts, calendars and variables."""

import numpy as np
import pytest
import xarray as xr

from tests.regimes.samples import ari, planted, red_noise

CLEAN = red_noise(120)
LABELS = CLEAN.regimes.kmeans(3).labels.values


def read_only(field):
    field = field.copy()
    field.values.flags.writeable = False
    return field


@pytest.mark.parametrize(
    "field",
    [
        CLEAN.rename(time="TIME", lat="Latitude", lon="LONGITUDE"),
        CLEAN.rename(time="when").rename(None),
        CLEAN.transpose("lon", "time", "lat").copy(),
        CLEAN.drop_vars("time"),
        CLEAN.assign_coords(time=np.arange(120.0)),
        CLEAN.rename(time="n").assign_coords(n=("n", np.arange(120), {"units": "days since 1990"})),
        CLEAN.assign_coords(time=xr.date_range("0001", periods=120, calendar="360_day")),
        CLEAN.assign_coords(lon=CLEAN.lon % 360).sortby("lon"),
        CLEAN.expand_dims(depth=[5.0], axis=1),
        CLEAN.astype(">f8"),
        CLEAN.chunk(time=7, lat=2),
        read_only(CLEAN),
    ],
)
def test_other_forms_give_the_same_labels(field):
    before = field.copy(deep=True)
    np.testing.assert_array_equal(field.regimes.kmeans(3).labels, LABELS)
    xr.testing.assert_identical(field, before)


def test_bounds_flags_and_counters_are_not_clustered():
    noise = np.random.default_rng(0).normal(size=CLEAN.shape)
    ds = CLEAN.to_dataset().assign(
        time_bnds=(("time", "nv"), noise[:, 0, :2]),
        edges=(("time", "nv"), noise[:, 1, :2]),
        land_mask=(CLEAN.dims, noise),
        grade=(CLEAN.dims, noise, {"flag_values": [0, 1]}),
        nobs=(CLEAN.dims, noise),
        areacello=xr.ones_like(CLEAN) * np.cos(np.radians(CLEAN.lat)),
        depth=(("lat", "lon"), noise[0]),
        repeated=xr.DataArray(4000 + noise[0], dims=("lat", "lon")).expand_dims(time=120),
        index=("time", noise[:, 0, 0]),
    )
    ds.time.attrs["bounds"] = "edges"
    result = ds.regimes.kmeans(3)
    assert result.centroids.dims == ("regime", "lat", "lon")
    np.testing.assert_array_equal(result.labels, LABELS)


def test_length_one_dimensions_become_scalars():
    centroids = CLEAN.expand_dims(depth=[5.0], axis=1).regimes.kmeans(3).centroids
    assert centroids.dims == ("regime", "lat", "lon")
    assert centroids.depth == 5


def test_variables_count_equally_and_a_vector_shares_its_scale():
    ds = xr.Dataset({name: red_noise(120, seed=seed) for seed, name in enumerate("tuv")})
    ds["v"] = (ds.v * 0.1).assign_attrs(units="m/s")
    result = ds.regimes.kmeans(3, weights=None)
    variance = (ds.to_dataarray("field") / result.scale).var("time").sum(["lat", "lon"])
    np.testing.assert_allclose([variance[0], variance[1:].mean()], 1)
    assert result.scale[1] == result.scale[2]
    assert result.centroids.dims == ("regime", "field", "lat", "lon")
    assert result.units.values.tolist() == ["K", "K", "m/s"]
    rescaled = ds.assign(t=ds.t * 1024).regimes.kmeans(3, weights=None)
    np.testing.assert_array_equal(rescaled.labels, result.labels)


def test_variables_on_different_grids():
    field = planted()
    ds = xr.Dataset({"fine": field, "coarse": field[:, ::2, ::2].rename(lat="y", lon="x")})
    result = ds.regimes.som((1, 3), n_eofs=4)
    assert result.coarse_centroids.dims == result.coarse_codebook.dims == ("regime", "y", "x")
    assert result.fine_centroids.dims == ("regime", "lat", "lon")
    assert ari(result.labels, field.truth) == 1
    np.testing.assert_array_equal(result.regimes.predict(ds), result.labels)


def test_members_are_samples():
    field = planted(150)
    members = xr.concat([field, field.copy(data=field.values[::-1])], "realization")
    result = members.transpose("time", "lat", "realization", "lon").regimes.kmeans(3)
    assert result.labels.dims == ("time", "realization")
    np.testing.assert_array_equal(result.labels[:, 0], result.labels[::-1, 1])


def test_named_sample_dimensions():
    field = planted(150).drop_vars(["time", "truth"])
    hindcast = xr.DataArray(field.values.reshape(30, 5, 5, 6), dims=["init", "lead", "y", "x"])
    with pytest.raises(ValueError, match=r"no time dimension.*dim="):
        hindcast.regimes.kmeans(3)
    result = hindcast.regimes.kmeans(3, dim=["init", "lead"])
    assert ari(result.labels, planted(150).truth) == 1
    np.testing.assert_array_equal(result.regimes.predict(hindcast), result.labels)
    assert result.regimes.silhouette(hindcast).dims == ("init", "lead")


def test_stacked_dimensions(tmp_path):
    stacked = CLEAN.stack(cell=["lat", "lon"])
    result = stacked.regimes.kmeans(3, weights=None)
    np.testing.assert_array_equal(result.labels, CLEAN.regimes.kmeans(3, weights=None).labels)
    np.testing.assert_array_equal(result.regimes.predict(stacked), result.labels)
    result.to_netcdf(tmp_path / "result.nc")


@pytest.mark.parametrize("decode", [True, False])
def test_packed_files(tmp_path, decode):
    field = (planted() + 290).where(lambda f: f.lon > -30).assign_attrs(valid_max=np.int16(900))
    packing = {"dtype": "int16", "scale_factor": 0.01, "add_offset": 290.0, "_FillValue": -5000}
    field.to_netcdf(tmp_path / "packed.nc", encoding={"sst": packing})
    result = xr.load_dataset(tmp_path / "packed.nc", mask_and_scale=decode).regimes.kmeans(3)
    expected = field.groupby(result.labels.rename("regime")).mean()
    np.testing.assert_allclose(result.centroids, expected, atol=0.005)
    result.to_netcdf(tmp_path / "result.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "result.nc"), result)
    assert "valid_max" not in result.centroids.attrs


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN[:, 0, 0].to_dataset(), "No usable variable"),
        (CLEAN[:, 0, 0], "expand_dims"),
        (CLEAN[:0], "is empty"),
        (CLEAN * np.nan, "missing everywhere"),
        (CLEAN.where(CLEAN.time != CLEAN.time[3], np.inf), "infinite"),
        (CLEAN.rename(lat="regime"), "Rename it"),
    ],
)
def test_unusable_data_name_the_cause(data, message):
    with pytest.raises(ValueError, match=message):
        data.regimes.kmeans(3)
