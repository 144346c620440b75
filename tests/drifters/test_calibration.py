"""Errors and diffusivities, on stochastic drifters whose true values are known."""

import functools

import numpy as np
import pytest

from tests.drifters.samples import released, zonal_flow

U, V, KAPPA = 0.1, -0.02, 0.2**2 * 86400
UNIFORM = zonal_flow(U, V, lon=(-40, 40), lat=(-25, 25))


@functools.cache
def uniform_tracks():
    return released(UNIFORM, 600, 120, box=(-8, 8, -8, 8))


@functools.cache
def uniform_groups(m, every, missing=0.0):
    tracks = uniform_tracks()
    if missing:
        kept = np.random.default_rng(0).random(tracks.sizes["obs"]) > missing
        tracks = tracks.isel(obs=kept).drop_vars(["u", "v"])
    return tracks.drifters.cluster(m, every=every, progress=False)


@pytest.mark.parametrize(("m", "every"), [(125, None), (500, None), (125, "2D")])
def test_errors_cover_the_true_mean(m, every):
    flow = uniform_groups(m, every).drifters.mean_flow()
    assert 0.92 <= (abs(flow.u - U) < 1.96 * flow.u_error).mean() <= 0.98
    naive = np.sqrt(flow.eke / flow.counts)
    assert every or (abs(flow.u - U) < 1.96 * naive).mean() < 0.75


@pytest.mark.parametrize("missing", [0.0, 0.2])
@pytest.mark.parametrize(("m", "every"), [(500, None), (125, "2D")])
def test_diffusivity_is_within_a_tenth_and_its_error_is_of_the_right_size(m, every, missing):
    result = uniform_groups(m, every, missing).drifters.diffusivity()
    assert result.kappa.median() == pytest.approx(KAPPA, rel=0.1)
    assert 0.87 <= (abs(result.kappa - KAPPA) < 1.96 * result.kappa_error).mean() <= 0.98
    assert missing or result.time_scale.median() == pytest.approx(1, rel=0.1)


def test_diffusivity_copes_with_irregular_fixes():
    hourly = released(UNIFORM, 250, 60, box=(-3, 3, -3, 3), step="1h").drop_vars(["u", "v"])
    raw = hourly.isel(obs=np.random.default_rng(0).random(hourly.sizes["obs"]) < 0.25)
    result = raw.drifters.cluster(125, every="2D").drifters.diffusivity()
    assert result.kappa.median() == pytest.approx(KAPPA, rel=0.1)


def test_the_minor_diffusivity_resists_the_shear_of_a_jet():
    jet = zonal_flow(lambda km: 0.5 * np.exp(-0.5 * (km / 50) ** 2), lon=(-40, 60))
    groups = released(jet, 1200, 100, box=(-10, 10, -3, 3)).drifters.cluster(500, every="2D")
    result = groups.drifters.diffusivity()
    in_jet = result.isel(cluster=abs(result.lat) < 1)
    assert in_jet.kappa.median() > 1.35 * KAPPA
    assert in_jet.kappa_minor.median() == pytest.approx(KAPPA, rel=0.25)


@pytest.mark.parametrize("alpha", [0.05, 0.2])
def test_the_z_test_holds_its_level(alpha):
    test = uniform_groups(125, "2D").drifters.mean_flow().drifters.ztest(UNIFORM, alpha=alpha)
    assert 0.3 * alpha < 1 - test.pass_fraction < 1.3 * alpha


def test_the_z_test_rejects_a_wrong_flow():
    flow = uniform_groups(125, "2D").drifters.mean_flow()
    test = flow.drifters.ztest(UNIFORM.assign(v=UNIFORM.v + 0.1))
    assert test.pass_fraction < 0.1
    assert test.z_v.median() < -3 and abs(test.z_u.median()) < 0.3
