import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.collections import EllipseCollection
from matplotlib.patches import FancyArrowPatch
from scipy.spatial import KDTree

from tests.plotting.drawn import arrows, bars, legend, meshes, shaded, texts
from xr_regimes import synthetic
from xr_regimes.numerics.sphere import unit_vectors
from xr_regimes.plotting import drifter_maps


@pytest.fixture(scope="module")
def groups():
    return synthetic.drifters(n=40, days=30).drifters.cluster(m=160)


@pytest.fixture(scope="module")
def flow(groups):
    return groups.drifters.mean_flow()


@pytest.fixture(scope="module")
def kappa(groups):
    return groups.drifters.diffusivity()


def track(lon, days, ids=1):
    time = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, unit="D")
    return pd.DataFrame({"id": ids, "time": time, "lon": lon, "lat": 0.0}).to_xarray()


def groups_at(lon, lat, **variables):
    columns = {name: ("cluster", np.broadcast_to(x, len(lon))) for name, x in variables.items()}
    coords = {"cluster": range(len(lon)), "lon": ("cluster", lon), "lat": ("cluster", lat)}
    return xr.Dataset(columns, coords)


def test_tracks_cross_the_dateline_and_break_at_gaps_and_drifters():
    lon = [179.8, 179.9, -179.9, -179.5, -179.4, -179.3, -179.2]
    tracks = track(lon, [0, 0.5, 1, 30, 30.5, 31, 31.5], [1] * 5 + [2] * 2)
    (ax,) = tracks.drifters.plot().axes
    (lines,) = ax.collections
    pieces = [piece[:, 0].round(1).tolist() for piece in lines.get_segments()]
    assert pieces == [[179.8, 179.9, 180.1], [180.5, 180.6], [180.7, 180.8]]
    first, second, third = lines.get_colors().tolist()
    assert first == second != third
    assert ax.get_title().startswith("2 drifters, 7 observations")


def test_a_track_round_the_world_draws_no_line_back():
    (ax,) = track((np.arange(500) + 180.5) % 360 - 180, 2 * np.arange(500)).drifters.plot().axes
    assert [np.abs(np.diff(s[:, 0])).max() for s in ax.collections[0].get_segments()] == [1, 1]


def test_long_records_are_thinned_but_keep_every_track_whole(groups, monkeypatch):
    whole = groups.drifters.plot.tracks().axes[0].collections[0].get_segments()
    monkeypatch.setattr(drifter_maps, "_MOST_TRACK_POINTS", 500)
    monkeypatch.setattr(drifter_maps, "_MOST_MEMBERS", 20)
    thin = groups.drifters.plot.tracks().axes[0].collections[0].get_segments()
    assert sum(map(len, thin)) < 600
    np.testing.assert_allclose([s[[0, -1]] for s in thin], [s[[0, -1]] for s in whole])
    (ax,) = groups.drifters.plot().axes
    assert sum(len(line.get_xdata()) for line in ax.lines[:-1]) == 20
    assert ax.get_title() == "4,800 observations in 30 clusters"


def test_a_cluster_has_one_colour_and_its_neighbours_others(groups):
    ax = plt.figure().add_subplot()
    groups.drifters.plot(ax=ax)
    *members, centres = ax.lines
    color_at = {y: line.get_color() for line in members for y in line.get_ydata()}
    colors = pd.Series(groups.lat.values).map(color_at).groupby(groups.labels.values)
    assert (colors.nunique() == 1).all()
    points = unit_vectors(groups.center_lon, groups.center_lat)
    nearest = KDTree(points).query(points, [2, 3, 4])[1]
    own = colors.first().to_numpy()
    assert (own[nearest] != own[:, None]).all()
    np.testing.assert_allclose(centres.get_ydata(), groups.center_lat)


def test_selections_of_groups(groups, flow, kappa):
    assert (
        groups.sel(cluster=3).drifters.plot().axes[0].get_title() == "160 observations in 1 cluster"
    )
    assert sum(a.N for a in arrows(flow.sel(cluster=3).drifters.plot().axes[0])) == 1
    (ax,) = kappa.sel(cluster=3).drifters.plot().axes
    np.testing.assert_allclose(ax.lines[0].get_ydata(), kappa.kxx.sel(cluster=3))


def test_arrows_are_grey_within_their_errors_and_match_their_key():
    flow = groups_at([0.0, 1], [-1.0, 1], u=[0.3, 0.01], v=[-0.4, 0], u_error=0.1, v_error=0.1)
    figure = flow.drifters.plot(scale=5)
    grey, black = arrows(figure.axes[0])
    assert (*grey.U, *black.U, *black.V) == pytest.approx((0.01, 0.3, -0.4), abs=1e-3)
    assert grey.get_facecolor()[0, 0] > black.get_facecolor()[0, 0] == 0
    assert "0.5" in texts(figure)
    (key,) = figure.findobj(FancyArrowPatch)
    length = np.ptp(black.get_paths()[0].vertices[:, 0]) / 0.6  # of a 3-4-5 arrow
    pixels = length * black.get_transform().get_matrix()[0, 0]
    assert key.get_window_extent().width == pytest.approx(pixels, rel=0.07)


def test_near_the_pole_arrows_and_ellipses_turn_with_the_map():
    shapes = {"ellipse_major": 0.2, "ellipse_minor": 0.1, "ellipse_angle": 90.0}
    flow = groups_at([0.0, 90, 180, 270], [80.0, 85, 80, 85], u=0.0, v=0.1, **shapes)
    (ax,) = flow.drifters.plot().axes
    (drawn,) = arrows(ax)
    to_pole = -(drawn.X + 1j * drawn.Y) / np.hypot(drawn.X, drawn.Y)
    np.testing.assert_allclose(drawn.U + 1j * drawn.V, 0.1 * to_pole, atol=1e-4)
    (ellipses,) = ax.findobj(EllipseCollection)
    np.testing.assert_allclose(np.exp(1j * np.radians(ellipses.get_angles())), to_pole, atol=1e-3)
    np.testing.assert_allclose(ellipses.get_widths(), 2 * ellipses.get_heights())
    assert not flow.drifters.plot(ellipses=False).findobj(EllipseCollection)


def test_diffusivity_is_mapped_from_zero(kappa, tmp_path):
    kappa.to_netcdf(tmp_path / "kappa.nc")
    figure = xr.load_dataset(tmp_path / "kappa.nc").drifters.plot()
    (dots,) = [c for c in figure.axes[0].collections if c.get_array() is not None]
    np.testing.assert_allclose(dots.get_array().filled(np.nan), kappa.kappa)
    assert dots.get_clim()[0] == 0 and bars(figure)[0].get_ylabel() == "eddy diffusivity [m² s⁻¹]"


def test_any_variable_of_the_groups_can_be_mapped(groups, flow, kappa):
    for figure, label in [
        (flow.drifters.plot.map("eke"), "eddy kinetic energy"),
        (groups.drifters.plot.map(), "number of members"),
        (kappa.sel(lag=2).drifters.plot.map("kxx"), "zonal diffusivity"),
    ]:
        assert bars(figure)[0].get_ylabel().startswith(label)


def test_gridded_results(flow, kappa):
    grid = flow.drifters.to_grid(0.5)
    ax = grid.drifters.plot(ax=plt.figure().add_subplot()).axes[0]
    np.testing.assert_allclose(shaded(ax), np.hypot(grid.u, grid.v))
    assert arrows(ax) and len(meshes(ax)) == 1  # a cell without data is not land
    grid = kappa.drifters.to_grid(0.5)
    ax = grid.drifters.plot(ax=plt.figure().add_subplot()).axes[0]
    np.testing.assert_allclose(shaded(ax), grid.kappa)


def test_lag_curves_are_medians_with_the_plateau(kappa):
    (ax,) = kappa.drifters.plot.lag().axes
    for line, name in zip(ax.lines, ("kxx", "kyy"), strict=False):
        np.testing.assert_allclose(line.get_ydata(), kappa[name].median("cluster"))
    (plateau,) = ax.patches
    assert (plateau.get_x(), plateau.get_width()) == (6, 4)


def test_ztest_marks_each_outcome():
    test = groups_at(
        [0.0, 1, 2], [0.0, 1, 2], p_value=[0.5, 0.01, np.nan], passed=[True, False, False]
    )
    (ax,) = test.drifters.plot().axes
    assert legend(ax) == ["passed", "failed", "not tested"]
    assert [line.get_xdata().tolist() for line in ax.lines] == [[0], [1], [2]]
    assert ax.get_title() == "50% of 2 tested groups passed"


def test_the_wrong_result_names_the_call_to_make(groups, flow, kappa):
    tracks = track([0, 0.1], [0, 1])
    for draw, remedy in [
        (tracks.drifters.plot.clusters, r"cluster\(\)"),
        (tracks.drifters.plot.mean_flow, r"mean_flow\(\)"),
        (groups.drifters.plot.mean_flow, r"mean_flow\(\)"),
        (flow.drifters.plot.lag, r"diffusivity\(\)"),
        (flow.drifters.plot.ztest, r"ztest\(\)"),
        (lambda: kappa.drifters.plot.map("kxx"), "select a lag"),
    ]:
        with pytest.raises(ValueError, match=remedy):
            draw()
