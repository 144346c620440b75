"""The Z-test and gridding."""

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from tests.drifters import reference
from tests.drifters.samples import scattered, uneven_points
from xr_regimes import synthetic

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def flow(groups):
    return groups.drifters.mean_flow()


@pytest.fixture(scope="module")
def truth():
    return synthetic.currents()


def test_z_scores_match_xarrays_interpolation(flow, truth):
    expected = truth.interp(lon=flow.lon, lat=flow.lat)
    test = flow.drifters.ztest(truth)
    np.testing.assert_allclose(test.z_u, (flow.u - expected.u) / flow.u_error)
    np.testing.assert_allclose(test.z_v, (flow.v - expected.v) / flow.v_error)


def test_the_joint_test_is_hotellings(truth):
    rng = np.random.default_rng(0)
    sample = rng.multivariate_normal([0.03, 0], [[0.02, 0.01], [0.01, 0.01]], 15)
    points = scattered(np.full(15, -30.0), np.full(15, 45.0), u=sample[:, 0], v=sample[:, 1])
    test = points.drifters.cluster(15).drifters.mean_flow().drifters.ztest(0 * truth)
    t_squared = 15 * sample.mean(0) @ np.linalg.solve(np.cov(sample.T), sample.mean(0))
    assert test.p_value == pytest.approx(stats.f.sf(t_squared * 13 / 28, 2, 13))


def test_the_truth_may_have_any_convention(flow, truth):
    other = (
        (100 * truth)
        .assign_coords(lon=truth.lon % 360)
        .sortby("lon")
        .isel(lat=slice(None, None, -1))
    )
    other = other.rename(u="uo", v="vo", lon="Longitude").transpose().expand_dims(depth=[0.5])
    other.uo.attrs["units"] = other.vo.attrs["units"] = "cm/s"
    xr.testing.assert_allclose(flow.drifters.ztest(other), flow.drifters.ztest(truth))


@pytest.mark.parametrize(
    ("lon", "u", "at_zero"),
    [
        ([45, 135, 225, 315], [1, 0, 0, 0], 0.5),
        ([0, 180, 360], [1, 0, 1], 1),
        ([-180, 180], [0, 1], 0.5),
        ([-100, 150], [0, 1], 0.4),
        ([5, 15, 345, 355], [1, 0, 0, 0], 0.5),
    ],
)
def test_the_truth_may_be_global_coarse_or_straddle_its_seam(lon, u, at_zero):
    u = xr.DataArray([u, u], {"lat": [-5, 5], "lon": lon})
    rng = np.random.default_rng(0)
    points = scattered(np.zeros(9), np.zeros(9), u=rng.random(9), v=rng.random(9))
    flow = points.drifters.cluster(9).drifters.mean_flow()
    test = flow.drifters.ztest(xr.Dataset({"u": u, "v": 0 * u}))
    np.testing.assert_allclose(flow.u - test.z_u * flow.u_error, at_zero)


def test_groups_outside_the_truth_are_not_counted(flow, truth):
    edge = round(float(flow.lon.median()), 1)
    whole, part = flow.drifters.ztest(truth), flow.drifters.ztest(truth.where(truth.lon < edge))
    tested = part.p_value.notnull()
    assert 3 < tested.sum() < 9 and not part.passed[~tested].any()
    assert part.pass_fraction == whole.passed[tested].mean()


@pytest.mark.parametrize("k", [1, 3, 150])
def test_gridded_values_match_the_reference(k):
    points = uneven_points(3000)
    points.u.values[:] = np.random.default_rng(0).normal(0, 0.1, 3000)
    flow = points.drifters.cluster(3000 // k).drifters.mean_flow()
    flow["gappy"] = flow.u.where(flow.cluster % 3 < 2)
    grid = flow.drifters.to_grid(0.17)
    rng = np.random.default_rng(0)
    cells = {
        dim: xr.Variable("cell", rng.integers(size, size=150)) for dim, size in grid.sizes.items()
    }
    sample = grid.isel(cells)
    for name in ("u", "gappy"):
        places = zip(sample.lon.values, sample.lat.values, strict=True)
        expected = [reference.inverse_distance(flow, name, *place) for place in places]
        assert 0 < np.isnan(expected).mean() < 0.8
        np.testing.assert_allclose(sample[name], expected, atol=1e-7)


def test_a_curvilinear_grid_gets_the_values_at_the_centres(flow):
    lon, lat = (flow[name].values.reshape(3, 4).copy() for name in ("lon", "lat"))
    lon[0, 0] = np.nan
    target = xr.Dataset(coords={"nav_lon": (("y", "x"), lon + 360), "nav_lat": (("y", "x"), lat)})
    grid = flow.drifters.to_grid(target)
    assert grid.u.dims == ("y", "x") and grid.u.attrs == flow.u.attrs
    np.testing.assert_allclose(grid.u.values.ravel(), [np.nan, *flow.u.values[1:]])


def test_a_regular_grid_is_used_as_it_is(flow, truth):
    grid = flow.drifters.to_grid(truth.u.isel(lat=slice(None, None, -1)))
    xr.testing.assert_equal(grid.lon, truth.lon)
    assert grid.lat[0] == 65 and 0 < grid.u.notnull().mean() < 0.1


def test_a_grid_across_the_dateline_is_compact(obs, flow):
    moved = obs.assign_coords(lon=obs.lon + 210).assign(
        labels=obs.drifters.cluster(120).labels.variable
    )
    grid, expected = moved.drifters.mean_flow().drifters.to_grid(0.25), flow.drifters.to_grid(0.25)
    assert grid.lon[0] < 180 < grid.lon[-1]
    np.testing.assert_allclose(grid.u, expected.u, atol=1e-9)


def test_a_grid_around_the_pole_is_a_full_circle():
    cap = scattered(np.arange(0.0, 360, 10), np.full(36, 89.0)).drifters.cluster(36)
    grid = cap.drifters.to_grid(1)
    assert grid.sizes["lon"] == 360 and grid.lat[-1] == 89.5
    np.testing.assert_allclose(grid.counts.sel(lat=[88.5, 89.5]), 36)


def test_ellipse_angles_are_interpolated_as_axes(flow):
    grid = flow.assign(ellipse_angle=88.0 * (-1) ** flow.cluster).drifters.to_grid(0.25)
    assert abs(grid.ellipse_angle).min() > 87.9


def test_one_lag_of_the_tensor_can_be_mapped(groups):
    result = groups.drifters.diffusivity()
    assert "kxx" not in result.drifters.to_grid(1)
    assert result.sel(lag=5).drifters.to_grid(1).kxx.dims == ("lat", "lon")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f, t: f.drop_vars("u_error").drifters.ztest(t), "result of .drifters.mean_flow"),
        (lambda f, t: f.drifters.ztest(t.u), "gridded Dataset"),
        (lambda f, t: f.drifters.ztest(t.expand_dims(time=2)), "Average or select"),
        (lambda f, t: f.drifters.ztest(t.isel(lat=slice(5))), "no values at any centre"),
        (lambda f, t: f.drifters.ztest(f), "one-dimensional longitude"),
        (lambda f, t: f.drifters.ztest(t, alpha=5), "alpha must be"),
        (lambda f, t: t.drifters.to_grid(1), "needs values on the cluster dimension"),
        (lambda f, t: f.drifters.to_grid(-1), "resolution must be"),
        (lambda f, t: f.drifters.to_grid(f), "two dimensions"),
        (lambda f, t: f.drifters.to_grid(xr.Dataset()), "one longitude and one latitude"),
    ],
)
def test_bad_options_are_refused(flow, truth, call, message):
    with pytest.raises(ValueError, match=message):
        call(flow, truth)
