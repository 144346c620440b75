import numpy as np
import pytest
import xarray as xr

from tests.data import real_path
from tests.regimes.samples import red_noise

FIELD = red_noise(60)
COSINE = np.cos(np.radians(FIELD.lat))


def weights_of(data, **options):
    return data.regimes.kmeans(2, n_init=1, **options).weights


def assert_proportional(weights, expected, rtol=1e-9):
    expected = expected.broadcast_like(weights).transpose(*weights.dims)
    np.testing.assert_allclose(weights, expected / expected.mean(), rtol=rtol)


def test_area_weights_enter_squared_distances():
    result = FIELD.regimes.kmeans(3)
    assert_proportional(result.weights, COSINE)
    departure = FIELD - result.centroids.sel(regime=result.labels)
    np.testing.assert_allclose(result.inertia, (result.weights * departure**2).sum(), rtol=1e-6)


def test_the_pole_has_a_small_positive_weight():
    weights = weights_of(FIELD.assign_coords(lat=np.linspace(50, 90, 5, dtype=np.float32)))
    assert 0 < weights[-1, 0] < weights[-2, 0]


def test_stretched_cells_weigh_more_and_holes_do_not():
    stretched = weights_of(FIELD.assign_coords(lon=[0, 2, 4, 7, 11, 15]))[0]
    np.testing.assert_allclose(stretched / stretched[0], [1, 1, 1.25, 1.75, 2, 2])
    for lon in ([-178, -176, -174, 176, 178, 180], [0, 2, 4, 50, 52, 54]):
        assert_proportional(weights_of(FIELD.assign_coords(lon=lon)), COSINE)


def test_curvilinear_areas_come_from_the_grid():
    lat, lon = xr.broadcast(FIELD.lat / 10 + 60, FIELD.lon / 10 + 180)
    ds = xr.Dataset(
        {"tos": (("time", "j", "i"), FIELD.values), "vertices_lat": (("j", "i"), lat.values)},
        {
            "nav_lat": (("j", "i"), lat.values),
            "nav_lon": (("j", "i"), (lon.values + 180) % 360 - 180),
        },
    )
    assert_proportional(weights_of(ds), np.cos(np.radians(ds.nav_lat)), rtol=1e-3)


def test_areas_from_a_real_tripolar_grid_match_the_models():
    ds = xr.load_dataset(real_path("gridded/cmip6_siconc_curvilinear.nc"))
    declared, derived = weights_of(ds), weights_of(ds.drop_vars("areacello"))
    area = ds.areacello.where(declared > 0)
    np.testing.assert_allclose(declared, (area / area.mean()).fillna(0), rtol=1e-5)
    assert abs(derived / declared - 1).quantile(0.99) < 0.02


def test_stations_weigh_equally():
    stations = FIELD.stack(station=["lat", "lon"]).reset_index("station")
    assert (weights_of(stations) == 1).all()


def test_given_weights_are_aligned_by_coordinate():
    assert_proportional(weights_of(FIELD, weights=(FIELD.lat**2)[::-1]), FIELD.lat**2)
    masked = FIELD.regimes.kmeans(3, weights=FIELD.lon > -30)
    np.testing.assert_array_equal(
        masked.labels, FIELD[..., 1:].regimes.kmeans(3, weights=None).labels
    )
    assert masked.centroids.notnull().all()


@pytest.mark.parametrize(
    "weights", [-COSINE, COSINE * 0, COSINE.where(COSINE > 0.5), COSINE[1:], FIELD, np.ones(5)]
)
def test_bad_weights_are_named(weights):
    with pytest.raises(ValueError, match="weights"):
        weights_of(FIELD, weights=weights)


@pytest.mark.parametrize("names", [("lat", "lon"), ("y", "x")])
@pytest.mark.parametrize("reverse", [False, True])
def test_stacked_cells_keep_their_areas(names, reverse):
    field = FIELD.where((FIELD.lat > 20) | (FIELD.lon > 0))[:, :: -1 if reverse else 1]
    field = field.assign_coords(lat=field.lat.assign_attrs(units="degrees_north"))
    field = field.rename(lat=names[0], lon=names[1])
    weights = weights_of(field.stack(cell=names).dropna("cell"))
    unstacked = weights.set_index(cell=list(names)).unstack().fillna(0)
    xr.testing.assert_allclose(unstacked.reindex_like(weights_of(field)), weights_of(field))


def test_stacked_curvilinear_cells_keep_their_areas():
    lat, lon = (array.values for array in xr.broadcast(FIELD.lat, FIELD.lon))
    coords = {"time": FIELD.time, "lat": (("j", "i"), lat), "lon": (("j", "i"), lon + lat / 9)}
    field = xr.DataArray(FIELD.values, coords, ("time", "j", "i"))
    stacked = weights_of(field.stack(cell=["j", "i"]))
    np.testing.assert_allclose(stacked, weights_of(field).values.ravel())


def test_stations_indexed_by_position_count_equally():
    cells = FIELD.stack(cell=["lat", "lon"]).isel(cell=[0, 7, 14, 21, 28])
    np.testing.assert_array_equal(weights_of(cells), 1)
