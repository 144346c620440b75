"""Mean flow and diffusivity, against slow references."""

import numpy as np
import pytest
import xarray as xr

from tests.drifters import reference
from tests.drifters.samples import released, scattered, zonal_flow
from xr_regimes import synthetic

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
STEP = 6 * 3600


def test_means_and_ellipses_match_pandas(groups):
    flow = groups.drifters.mean_flow(extra=["SST"])
    for label, rows in reference.table_of(groups).groupby("labels"):
        group = flow.sel(cluster=label)
        variances, axes = np.linalg.eigh(np.cov(rows.u, rows.v, ddof=0))
        expected = {
            "u": rows.u.mean(),
            "v": rows.v.mean(),
            "sst": rows.sst.mean(),
            "eke": variances.mean(),
            "ellipse_minor": np.sqrt(variances[0]),
            "ellipse_major": np.sqrt(variances[1]),
            "ellipse_angle": np.degrees(np.arctan(axes[1, 1] / axes[0, 1])),
            "v_error": rows.v.std(ddof=0) / np.sqrt(float(group.n_independent) - 1),
        }
        assert {name: float(group[name]) for name in expected} == pytest.approx(expected)
    assert flow.sst.units == "degC"


def test_independent_counts_match_the_sum_over_pairs(groups):
    expected = reference.independent_counts(reference.table_of(groups), STEP, reference.DAY)
    assert expected.max() < 40
    np.testing.assert_allclose(groups.drifters.mean_flow().n_independent, expected, rtol=0.01)


def test_separate_drifters_are_independent():
    rng = np.random.default_rng(0)
    u = rng.normal(0, 0.1, 50)
    flow = scattered(*rng.random((2, 50)), u=u).drifters.cluster(50).drifters.mean_flow()
    assert flow.n_independent == 50
    assert flow.u_error == pytest.approx(u.std(ddof=1) / np.sqrt(50))


def test_bursts_of_fixes_add_no_information(tracks, groups):
    echoes = [groups.assign_coords(time=groups.time + np.timedelta64(s, "s")) for s in (0, 9, 18)]
    bursts = xr.concat(echoes, "obs").drifters.mean_flow()
    np.testing.assert_allclose(bursts.u_error, groups.drifters.mean_flow().u_error, rtol=0.1)


@pytest.mark.parametrize("case", ["regular", "thinned", "holes", "irregular", "two-hourly"])
def test_the_tensor_matches_the_reference(tracks, case):
    rng = np.random.default_rng(0)
    tracks = tracks.isel(obs=slice(720))
    if case == "holes":
        tracks = tracks.assign(u=tracks.u.where(rng.random(720) < 0.7))
    if case == "two-hourly":  # several fixes to a lag, and a few of them missing
        start = tracks.time.min()
        tracks = tracks.assign_coords(time=start + (tracks.time - start) // 3)
        tracks = tracks.isel(obs=np.arange(720) % 97 > 0)
    if case == "irregular":
        jitter = rng.integers(0, 10_000, 720).astype("m8[s]")
        tracks = tracks.assign_coords(time=tracks.time + jitter)
    groups = tracks.drifters.cluster(
        30 if case == "thinned" else 180, every="1D" if case == "thinned" else None
    )
    result = groups.drifters.diffusivity(plateau=("1D", "3D"))
    lags = result.lag.values * reference.DAY
    tensor, pairs = reference.diffusivity_tensor(reference.table_of(groups), lags, reference.DAY)
    shared = np.isfinite(result.kappa.values)
    assert shared.sum() >= 3
    np.testing.assert_array_equal(result.n_pairs, pairs)
    for name, (i, j) in {"kxx": (0, 0), "kxy": (0, 1), "kyy": (1, 1)}.items():
        np.testing.assert_allclose(result[name][shared], tensor[shared][..., i, j], atol=0.05)
    plateau = tensor[shared][:, (lags >= 0.99 * reference.DAY) & (lags <= 3.001 * reference.DAY)]
    eigenvalues = np.linalg.eigvalsh(plateau.mean(axis=1))
    np.testing.assert_allclose(result.kappa[shared], eigenvalues.mean(axis=1), atol=0.05)
    np.testing.assert_allclose(result.kappa_minor[shared], eigenvalues[:, 0], atol=0.05)
    eke = groups.drifters.mean_flow().eke
    np.testing.assert_allclose(result.time_scale * eke * reference.DAY, result.kappa)


def test_no_lag_crosses_a_hole(obs):
    day = np.timedelta64(1, "D")
    holed = obs.assign_coords(time=obs.time + 30 * day * (obs.time >= obs.time[60]))
    result = holed.drifters.cluster(1440).drifters.diffusivity()
    np.testing.assert_array_equal(result.n_pairs[0], 2 * 24 * (60 - np.arange(41)))


def test_hourly_records_get_six_hourly_lags_unless_max_lag_is_short():
    hourly = released(zonal_flow(0), 4, 12, step="1h").drifters.cluster(4 * 288)
    np.testing.assert_allclose(hourly.drifters.diffusivity().lag, np.arange(41) / 4)
    short = hourly.drifters.diffusivity(max_lag="12h", plateau=("6h", "12h"))
    np.testing.assert_allclose(short.lag, np.arange(13) / 24)


def test_times_stored_with_few_digits_keep_round_lags(groups):
    seconds = groups.time.values.astype("M8[s]").astype(np.float32).astype(np.int64)
    result = groups.assign_coords(time=("obs", seconds.astype("M8[s]"))).drifters.diffusivity()
    np.testing.assert_array_equal(result.lag, np.arange(41) / 4)
    np.testing.assert_allclose(result.kappa, groups.drifters.diffusivity().kappa, rtol=0.1)


def test_rows_in_no_group_take_their_mean_from_their_own_depth(tracks):
    deep = tracks.assign_coords(id=tracks.id + 12).assign(depth=tracks.u * 0 + 1000, v=tracks.v + 1)
    both = xr.concat([tracks.assign(depth=tracks.u * 0), deep], "obs")
    groups = both.drifters.cluster(180, every="2D", extra={"depth": 100})
    kappa = groups.drifters.diffusivity().kappa
    assert kappa[0] == pytest.approx(float(kappa[1]))


def test_statistics_recount_after_a_subset(groups):
    kept = (groups.id < 8) & (groups.labels != 3)
    expected = reference.table_of(groups)[kept.values].groupby("labels").u.agg(["mean", "size"])
    for subset in (groups.isel(obs=kept), groups.where(kept), groups.where(kept, drop=True)):
        flow = subset.drifters.mean_flow()
        np.testing.assert_allclose(flow.u, expected["mean"].reindex(range(12)))
        np.testing.assert_array_equal(
            flow.counts, expected["size"].reindex(range(12), fill_value=0)
        )
        assert np.isnan(subset.drifters.diffusivity().kappa[3])


def test_selected_groups_keep_their_values(groups):
    chosen = groups.sel(cluster=[5, 2]).drifters.diffusivity()
    xr.testing.assert_identical(chosen, groups.drifters.diffusivity().sel(cluster=[5, 2]))


def test_labels_of_ones_own_can_be_used(obs):
    flow = obs.assign(labels=xr.where(obs.id < 3, 999, 10**9)).drifters.mean_flow()
    assert list(flow.cluster) == [999, 10**9]
    assert flow.u[0] == pytest.approx(float(obs.u[:360].mean()))


def test_a_group_of_one_drifter_has_no_diffusivity(obs):
    lone = obs.assign(labels=(obs.id > 0).astype(int)).drifters.diffusivity()
    assert np.isnan(lone.kappa[0]) and lone.kappa[1] > 0
    single = obs.isel(obs=slice(120))
    with pytest.raises(ValueError, match=r"more than one drifter.*cluster\(m=120\)"):
        single.drifters.cluster(30).drifters.diffusivity()
    assert np.isfinite(single.drifters.cluster(120).drifters.diffusivity().kappa)


@pytest.mark.parametrize("pole", [1, -1])
def test_a_drift_across_the_pole_has_its_true_speed_and_diffusivity(pole):
    grid = xr.Dataset(coords={"lon": np.arange(0.0, 360, 2), "lat": pole * np.linspace(70, 90, 21)})
    lon, lat = xr.broadcast(np.radians(grid.lon), np.radians(grid.lat))
    rotation = xr.Dataset({"u": -0.1 * np.sin(lat) * np.sin(lon), "v": -0.1 * np.cos(lon)})
    rng = np.random.default_rng(0)
    start = rng.uniform(0, 360, 1500), pole * (90 - 5 * np.sqrt(rng.random(1500)))
    tracks = synthetic.drifters(rotation, n=1500, days=15, start=start)
    groups = tracks.assign(labels=xr.where(abs(tracks.lat) > 89, 0, 1 + (tracks.lon + 180) // 30))
    flow, kappa = groups.drifters.mean_flow().isel(cluster=0), groups.drifters.diffusivity()
    assert np.hypot(flow.u, flow.v) == pytest.approx(0.1, abs=0.03)
    assert flow.eke == pytest.approx(0.04, rel=0.1)
    assert kappa.kappa[0] == pytest.approx(3456, rel=0.2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.drop_vars("labels").drifters.mean_flow(), "Call .drifters.cluster"),
        (lambda g: g.assign(labels=g.labels * 0 - 1).drifters.mean_flow(), "member of any group"),
        (lambda g: g.assign(labels=g.labels / 7).drifters.mean_flow(), "whole numbers"),
        (lambda g: g.drifters.mean_flow(extra="salt"), "extra='salt' is not one of"),
        (lambda g: g.drifters.mean_flow(extra="time"), "holds times"),
        (lambda g: g.drifters.diffusivity(max_lag="5D"), "Set the two together"),
        (lambda g: g.drifters.diffusivity(plateau="6D"), "two durations"),
        (lambda g: g.drifters.diffusivity(plateau=("1h", "2h")), "no lag falls in"),
        (lambda g: g.drifters.diffusivity(max_lag="40D", plateau=("6D", "40D")), "lasts 29.8 days"),
    ],
)
def test_bad_options_are_refused(groups, call, message):
    with pytest.raises(ValueError, match=message):
        call(groups)
