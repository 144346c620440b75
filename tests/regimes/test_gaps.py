import dask
import numpy as np
import pytest
import xarray as xr

from tests.data import real_path
from tests.regimes.samples import ari, as_field, planted, real, red_noise
from xr_regimes import synthetic
from xr_regimes.regimes.gaps import observe
from xr_regimes.regimes.storage import raw_matrices


def clouded(field, share, seed=0):
    """Hidden under smooth clouds that drift across the grid."""
    rng = np.random.default_rng(seed)
    t, y, x = np.meshgrid(
        np.arange(len(field)),
        *(np.linspace(0, 1, n) for n in field.shape[1:]),
        indexing="ij",
        sparse=True,
    )
    waves = zip(*rng.normal(scale=6, size=(2, 6)), rng.uniform(0.3, 1.5, 6), strict=True)
    cover = sum(np.cos(kx * x + ky * y - speed * t) for kx, ky, speed in waves)
    return field.where(cover < np.quantile(cover, 1 - share))


def test_land_an_empty_day_and_a_few_gaps():
    field = planted(shape=(8, 8)) + 10
    field[:, 0, :3], field[7], field[20:40, 5, 5] = np.nan, np.nan, np.nan
    result = field.regimes.kmeans(3)
    assert np.flatnonzero(result.labels == -1).tolist() == [7]
    assert ari(np.delete(result.labels, 7), np.delete(field.truth, 7)) == 1
    assert result.frequency.sum() == pytest.approx(1)
    np.testing.assert_array_equal(result.weights == 0, field.drop_isel(time=7).isnull().any("time"))
    expected = field.groupby(result.labels.rename("regime")).mean().sel(regime=[0, 1, 2])
    np.testing.assert_allclose(result.centroids, expected)


def test_a_day_that_one_variable_lacks_has_no_regime():
    ds = xr.Dataset({"a": planted(), "b": planted()})
    ds.a[3], ds.b[5] = np.nan, np.nan
    result = ds.regimes.kmeans(3)
    assert np.flatnonzero(result.labels == -1).tolist() == [3, 5]
    assert (result.weights > 0).all()
    np.testing.assert_array_equal(result.regimes.predict(ds), result.labels)


def test_wide_gaps_are_refused_until_the_user_chooses():
    field = planted()
    field[::2, -1] = np.nan
    with pytest.raises(ValueError, match=r'"drop".*"fill"'):
        field.regimes.kmeans(3)
    dropped = field.regimes.kmeans(3, gaps="drop")
    np.testing.assert_allclose(dropped.inertia, field[:, :-1].regimes.kmeans(3).inertia, rtol=1e-6)


@pytest.mark.parametrize("fill", [-32767, -999, -9999.9, 1e20, 9.96921e36, 9999])
def test_undeclared_fills_are_missing(fill):
    field = (planted() + 290).astype(np.float32)
    field[[4, 90]], field[:, 0, 0] = fill, -9999
    with pytest.warns(UserWarning, match="undeclared fill"):
        result = field.regimes.kmeans(3)
    assert np.flatnonzero(result.labels == -1).tolist() == [4, 90]
    assert result.centroids[:, 0, 0].isnull().all()
    assert abs(result.centroids - 290).max() < 5


@pytest.mark.filterwarnings("error")
def test_a_pressure_of_999_is_weather():
    field = as_field(np.random.default_rng(0).integers(999, 1030, (50, 4, 4)))
    assert (field.regimes.kmeans(2).weights > 0).all()


@pytest.mark.parametrize("limit", [None, 0])
def test_fill_recovers_planted_regimes_under_clouds(limit):
    ds = synthetic.fields(400, k=4).isel(lat=slice(None, None, 2), lon=slice(None, None, 2))
    hidden = clouded(ds.thetao.regimes.anomalies(harmonics=1), 0.4)
    with dask.config.set({"xr_regimes.load_limit": limit}):
        result = hidden.chunk(time=200, lat=15).regimes.kmeans(4, gaps="fill")
    assert ari(result.labels, ds.truth) > 0.9
    np.testing.assert_array_equal(result.centroids.isnull().any("regime"), ds.thetao[0].isnull())
    assert result.regimes.silhouette(hidden).mean() > 0.3


@pytest.mark.parametrize(("name", "most"), [("ostia_anomalies", 0.45), ("red noise", 0.7)])
def test_fill_is_close_to_the_hidden_values_and_keeps_the_rest(name, most):
    field = red_noise(600, (12, 12)) if name == "red noise" else real(name)[:1500]
    hidden = clouded(field, 0.4)
    observed, _ = observe(raw_matrices(hidden.to_dataset(name="x"), ("time",)), "fill")
    error = field - observed["x"].raw.values.reshape(field.shape)
    assert not error.where(hidden.notnull(), 0).any()
    assert error.where(hidden.isnull()).std() < most * field.std("time").mean()


def test_fill_on_real_clouds():
    ds = xr.load_dataset(real_path("gridded/alboran_l3_clouds.nc"))
    result = ds.regimes.kmeans(2, gaps="fill")
    assert (result.labels >= 0).all()
    np.testing.assert_array_equal(result.centroids[0].notnull(), ds.SST.notnull().any("time"))
    assert ds.SST.min() - 1 < result.centroids.min() < result.centroids.max() < ds.SST.max() + 1


@pytest.mark.parametrize("value", [1000, 1e6, -100])
def test_round_numbers_beside_a_known_fill_are_data(value):
    field = planted().astype(np.float32)
    field[4] = value
    assert field.regimes.kmeans(4).labels[4] == 3


def test_twin_fills_do_not_hide_each_other():
    field = planted()
    field[4], field[9] = -32767, -32768
    with pytest.warns(UserWarning, match="undeclared fill"):
        assert np.flatnonzero(field.regimes.kmeans(3).labels == -1).tolist() == [4, 9]
