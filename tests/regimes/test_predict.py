import numpy as np
import pytest
import xarray as xr

from tests.regimes.samples import as_field, red_noise

FIELD = red_noise(500) + 290
TRAINED = FIELD[:300].regimes.kmeans(4)
NEW = FIELD[301:]


def nearest(result, data):
    squared = (result.weights * (data - result.centroids) ** 2).sum(["lat", "lon"])
    return squared.argmin("regime").where(data.notnull().any(["lat", "lon"]), -1)


def test_new_times_get_their_nearest_centroid():
    labels = TRAINED.regimes.predict(NEW)
    xr.testing.assert_equal(labels, nearest(TRAINED, NEW))
    assert labels.dtype == np.int32
    assert labels.attrs["n_regimes"] == 4


@pytest.mark.parametrize("method", ["kmeans", "som"])
@pytest.mark.parametrize("n_eofs", [None, 3])
def test_the_training_data_get_the_fits_labels(method, n_eofs, tmp_path):
    ds = xr.Dataset({"a": FIELD.astype("f4"), "b": red_noise(500, seed=1).where(FIELD.lat > 20)})
    getattr(ds.regimes, method)(n_eofs=n_eofs).to_netcdf(tmp_path / "result.nc")
    result = xr.load_dataset(tmp_path / "result.nc")
    np.testing.assert_array_equal(result.regimes.predict(ds), result.labels)


@pytest.mark.parametrize(
    "data",
    [
        NEW[:, ::-1],
        NEW.transpose("lon", "lat", "time"),
        NEW.assign_coords(lon=NEW.lon % 360).sortby("lon"),
        NEW.rename(lat="latitude", lon="Longitude", time="valid_time").rename("SST").to_dataset(),
        NEW.assign_coords(lat=NEW.lat.astype("f4") + 1e-5).assign_attrs(units="kelvin"),
        NEW.expand_dims(depth=[0.5], axis=1).rename("tos"),
        NEW.to_dataset().assign(other=NEW * 2),
        NEW.chunk(time=50, lon=4),
    ],
)
def test_other_layouts_give_the_same_labels(data):
    np.testing.assert_array_equal(TRAINED.regimes.predict(data), nearest(TRAINED, NEW))


def test_a_single_snapshot_and_an_ensemble():
    expected = nearest(TRAINED, NEW)
    assert TRAINED.regimes.predict(NEW[5]) == expected[5]
    members = TRAINED.regimes.predict(xr.concat([NEW, NEW], "number"))
    assert members.dims == ("number", "time")
    assert (members == expected).all()


def test_a_curvilinear_grid_is_recognised_upside_down():
    lat, lon = xr.broadcast(FIELD.lat, FIELD.lon)
    coords = {"lat": (("j", "i"), lat.values), "lon": (("j", "i"), lon.values)}
    field = xr.DataArray(FIELD.values, coords, ("time", "j", "i"))
    result = field.regimes.kmeans(4)
    np.testing.assert_array_equal(result.regimes.predict(field[:, ::-1]), result.labels)
    with pytest.raises(ValueError, match="another grid"):
        result.regimes.predict(field.assign_coords(lat=field.lat + 1))


def test_gaps_use_the_cells_that_are_there():
    gappy = NEW.where(np.random.default_rng(0).random(NEW.shape) > 0.5)
    gappy[::3] = NEW[::3]
    gappy[7] = np.nan
    np.testing.assert_array_equal(TRAINED.regimes.predict(gappy), nearest(TRAINED, gappy))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (NEW.assign_attrs(units="degC"), "'degC', but the fit was in 'K'"),
        (NEW[:, 1:], "another grid"),
        (NEW.assign_coords(lon=NEW.lon + 1), "another grid"),
        (NEW.where(NEW.lat > 20, np.inf), "infinite"),
        (xr.Dataset({"a": NEW, "b": NEW}), "same variables"),
    ],
)
def test_other_data_are_refused(data, message):
    with pytest.raises(ValueError, match=message):
        TRAINED.regimes.predict(data)


def test_another_level_is_refused():
    result = FIELD.expand_dims(level=[500], axis=1).regimes.kmeans()
    with pytest.raises(ValueError, match="850"):
        result.regimes.predict(NEW.assign_coords(level=850))


@pytest.mark.parametrize("method", ["kmeans", "som", "infomap"])
def test_project_standardises_by_the_fitted_record(method):
    field = FIELD - 290
    result, mean = getattr(field[:300].regimes, method)(), field[:300].mean("time")
    index = (result.weights * (field - mean) * (result.centroids - mean)).sum(["lat", "lon"])
    expected = index / index.isel(time=slice(300)).std("time")
    projected = result.regimes.project(field)
    assert projected.dims == ("time", "regime")
    np.testing.assert_allclose(projected, expected.transpose("time", ...), atol=1e-5)
    np.testing.assert_allclose(result.regimes.project(field[400]), projected[400])


def test_one_variable_of_a_joint_fit_is_not_a_fit():
    ds = xr.Dataset({"a": NEW, "b": NEW * 2})
    with pytest.raises(ValueError, match="all of the fit's variables"):
        ds.regimes.kmeans().sel(field="a").regimes.predict(ds)


@pytest.mark.parametrize("call", ["predict", "project"])
@pytest.mark.parametrize("chunks", [None, 100])
def test_raw_data_against_a_fit_on_anomalies_warn(call, chunks):
    result = (FIELD - FIELD.mean("time")).regimes.kmeans(4)
    with pytest.warns(UserWarning, match=r"far outside.*anomalies\(reference="):
        getattr(result.regimes, call)(FIELD.chunk(time=chunks) if chunks else FIELD).compute()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_eofs", [None, 1])
def test_a_shifted_climate_and_one_extreme_snapshot_do_not_warn(n_eofs):
    data = NEW + float(FIELD.std())
    data[5] += 100 * (FIELD[0] - 290)
    result = FIELD.regimes.som((4, 4), epochs=5, n_eofs=n_eofs)
    assert (result.regimes.predict(data) >= 0).all()


@pytest.mark.parametrize("k", [1, 2, 5])
@pytest.mark.parametrize("factor", [1e-25, 1, 1e25])
def test_float32_indices_are_those_of_float64(k, factor):
    values = np.random.default_rng(k).standard_normal((67, 3, 701)) + 290
    field = as_field((factor * values).astype("f4"))
    result = field.regimes.kmeans(k + 1, weights=None)
    departures = [x.astype(float) - result.mean_field for x in (field, result.centroids)]
    expected = xr.dot(*departures, dim=["lat", "lon"]) / result.index_std
    xr.testing.assert_allclose(result.regimes.project(field), expected, atol=1e-5)


@pytest.mark.parametrize("fill", [-99, 999, -32767, 9.96921e36])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_undeclared_fills_in_new_data_are_gaps(fill, dtype):
    is_kept = (NEW.time.dt.day > 3) | (NEW.lat > 30)
    with pytest.warns(UserWarning, match="undeclared fill"):
        index = TRAINED.regimes.project(NEW.where(is_kept, fill).astype(dtype))
    xr.testing.assert_equal(index, TRAINED.regimes.project(NEW.where(is_kept).astype(dtype)))


@pytest.mark.parametrize("dtype", ["f2", ">f4", "i4", np.longdouble])
def test_any_real_type_is_read(dtype):
    data = NEW.round()
    labels = TRAINED.regimes.predict(data.astype(dtype))
    xr.testing.assert_equal(labels, nearest(TRAINED, data))


@pytest.mark.parametrize("dtype", [complex, object])
def test_other_types_are_refused(dtype):
    with pytest.raises(TypeError, match="real numbers"):
        TRAINED.regimes.predict(NEW.astype(dtype))


@pytest.mark.parametrize("numbers", [list("ABCD"), [1, 2, 3, 4]])
@pytest.mark.parametrize("call", ["predict", "match"])
def test_a_relabelled_regime_coordinate_is_refused(numbers, call):
    renamed = TRAINED.assign_coords(regime=numbers)
    with pytest.raises(ValueError, match="regime_name="):
        getattr(renamed.regimes, call)(NEW if call == "predict" else TRAINED)


def test_names_follow_their_regimes():
    named = TRAINED.assign_coords(regime_name=("regime", list("ABCD")))
    assert named.regimes.project(NEW).regime_name.values.tolist() == list("ABCD")
    matched = named.regimes.match((3 - TRAINED.labels).assign_attrs(n_regimes=5))
    assert matched.regime_name.values.tolist() == [*"DCBA", ""]
    assert named.sel(regime=0).regimes.match(3 - TRAINED.labels).regime == 3


def test_one_regime_is_selected_with_a_list():
    with pytest.raises(ValueError, match=r"sel\(regime=\[0\]\)"):
        TRAINED.sel(regime=1).regimes.project(NEW)
    index = TRAINED.sel(regime=[1]).regimes.project(NEW)
    xr.testing.assert_allclose(index, TRAINED.regimes.project(NEW).sel(regime=[1]))


def test_era5_split_by_version_is_refused_and_the_remedy_works():
    is_final = FIELD.time < FIELD.time[450]
    split = xr.concat([FIELD.where(is_final), FIELD.where(~is_final)], "expver")
    with pytest.raises(ValueError, match="combine_first"):
        split.regimes.kmeans(4, gaps="fill")
    joined = split.isel(expver=0).combine_first(split.isel(expver=1))
    xr.testing.assert_equal(joined.regimes.kmeans(4).labels, FIELD.regimes.kmeans(4).labels)


@pytest.mark.parametrize("chunks", [None, {"time": 500, "lon": 300}])
def test_float32_snapshots_on_a_boundary_get_the_label_of_float64(chunks):
    rng = np.random.default_rng(0)
    result = as_field(rng.standard_normal((20, 1, 700))).regimes.kmeans(2)
    first, second = result.centroids.values.reshape(2, -1)
    weights, noise = result.weights.values.ravel(), rng.standard_normal((2000, 700))
    normal = (first - second) / np.sqrt((first - second) ** 2 @ weights)
    on_boundary = (first + second) / 2 + noise - np.outer(noise @ (weights * normal), normal)
    data = as_field(on_boundary[:, None].astype("f4"))
    labels = result.regimes.predict(data.chunk(chunks) if chunks else data)
    xr.testing.assert_equal(labels, nearest(result, data.astype(float)))
