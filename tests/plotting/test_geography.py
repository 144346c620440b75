"""Values land where they belong: across the dateline, on bent grids and near the poles."""

import cartopy.crs as ccrs
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from cartopy.mpl.geoaxes import GeoAxes
from hypothesis import given
from hypothesis import strategies as st

from tests.data import real_path
from tests.plotting.drawn import maps, meshes, pixel, shaded, texts
from xr_regimes.plotting.charts import Chart


def value_at(ax, lon, lat):
    """The value whose colour is rendered at a place, on a map drawn with a grey scale."""
    if hasattr(ax, "projection"):
        lon, lat = ax.projection.transform_point(lon, lat, ccrs.PlateCarree())
    return meshes(ax)[-1].norm.inverse(pixel(ax, lon, lat)[0])


@pytest.mark.parametrize(
    "lon", [[170, 180, 190, 200], [-170, -160, 170, 180], [200, 190, 180, 170]]
)
def test_the_dateline_is_an_ordinary_place(lon):
    lon, lat = np.array(lon), np.array([10, 0, -10])
    figure = maps(lon % 360 + lat[:, None], lat=lat, lon=lon).sel(regime=0).regimes.plot()
    assert figure.axes[0].get_xlim() == (165, 205)
    np.testing.assert_array_equal(shaded(figure.axes[0])[0], [160, 170, 180, 190])
    assert {"170°E", "180°", "170°W", "10°S"} <= set(texts(figure))


def test_greenwich_is_too():
    lon = np.array([0, 10, 340, 350])
    ax = maps(np.tile(lon, (2, 1)), lat=[0, 10], lon=lon).regimes.plot().axes[0]
    assert ax.get_xlim() == (-25, 15) and shaded(ax)[0].tolist() == [340, 350, 0, 10]


@pytest.mark.parametrize("west", [-180, 0, 20])
def test_a_global_grid_keeps_its_own_convention(west):
    lon, lat = np.arange(west, west + 360, 30), np.arange(-90, 91, 30)
    ax = maps(np.tile(lon, (7, 1)), lat=lat, lon=lon).regimes.plot().axes[0]
    assert (ax.get_xlim(), ax.get_ylim()) == ((west - 15, west + 345), (-90, 90))
    assert shaded(ax)[0].tolist() == lon.tolist()


@given(st.floats(-360, 360), st.floats(0.01, 170), st.booleans())
def test_a_region_stays_in_one_piece(west, span, wrapped):
    lon = west + np.linspace(0, span, 9)
    lon = (lon + 180) % 360 - 180 if wrapped else lon % 360
    x, _ = Chart(lon, np.zeros(9)).xy(lon, np.zeros(9))
    np.testing.assert_allclose(np.diff(x), span / 8, atol=1e-6)


def test_shapes_are_true_at_the_middle_latitude():
    ax = maps(np.ones((2, 2)), lat=[59, 61], lon=[0, 4]).regimes.plot().axes[0]
    assert ax.get_aspect() == pytest.approx(2)


def test_a_turned_grid_across_the_dateline():
    j, i = np.mgrid[:12, :12]
    lon, lat = 180.0 + i - j, i + j - 11.0
    coords = {"lon": (("j", "i"), (lon + 180) % 360 - 180), "lat": (("j", "i"), lat)}
    ax = maps(lon, **coords).sel(regime=0).regimes.plot(cmap="gray").axes[0]
    assert np.isfinite(shaded(ax)).all() and ax.get_xlim() == pytest.approx((168, 192), abs=0.1)
    assert [value_at(ax, x, y) for x, y in [(174, 1), (187, 2)]] == pytest.approx(
        [174, 187], abs=0.2
    )


@pytest.mark.parametrize("sign", [1, -1])
def test_a_grid_over_the_pole(sign):
    y, x = np.mgrid[-19:20:2, -19:20:2]
    lon, lat = np.degrees(np.arctan2(y, x)), sign * (90 - np.hypot(x, y))
    field = maps(x + 50.0, lon=(("j", "i"), lon), lat=(("j", "i"), lat)).sel(regime=0)
    ax = field.regimes.plot(cmap="gray").axes[0]
    assert isinstance(ax.projection, ccrs.NorthPolarStereo if sign > 0 else ccrs.SouthPolarStereo)
    for at in [(9, 9), (10, 2), (4, 16)]:  # beside the pole, beside the dateline, elsewhere
        assert value_at(ax, lon[at], lat[at]) == pytest.approx(field.values[at], abs=1.5)


def test_a_real_tripolar_grid_has_no_streaks():
    ice = xr.load_dataset(real_path("gridded/cmip6_siconc_curvilinear.nc")).siconc[0, ::3, ::3]
    north = ice.copy(data=ice.latitude.values).expand_dims(regime=[0]).drop_attrs(deep=False)
    robinson = north.regimes.plot(cmap="gray").axes[0]
    plain = north.regimes.plot(cmap="gray", ax=plt.figure().add_subplot()).axes[0]
    assert isinstance(robinson.projection, ccrs.Robinson)
    for ax in (robinson, plain):
        for place in [(73, -40), (200, 20), (310, 72)]:
            assert value_at(ax, *place) == pytest.approx(place[1], abs=4)


def test_north_turns_with_the_projection():
    lon, lat = np.array([0.0, 90, 180, -90]), np.full(4, 80.0)
    chart = Chart(lon, lat, projection=ccrs.NorthPolarStereo())
    x, y = chart.xy(lon, lat)
    north = np.exp(1j * chart.heading(lon, lat, np.full(4, np.pi / 2)))
    np.testing.assert_allclose(north, -(x + 1j * y) / np.hypot(x, y), atol=1e-4)


def test_coastlines_are_only_drawn_on_request(fit, monkeypatch):
    asked = []
    monkeypatch.setattr(GeoAxes, "coastlines", lambda ax, **style: asked.append(ax))
    fit.regimes.plot(projection=ccrs.Mercator())
    assert not asked
    assert fit.regimes.plot(coastlines=True).axes[:3] == asked


def test_the_users_extent_is_kept(fit):
    ax = plt.figure().add_subplot(projection=ccrs.PlateCarree())
    ax.set_extent([-5, 5, 35, 45], ccrs.PlateCarree())
    fit.sel(regime=0).regimes.plot(ax=ax)
    assert ax.get_xlim() == (-5, 5)
