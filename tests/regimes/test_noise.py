import numpy as np
import pytest
import xarray as xr

from tests.regimes.reloading import assert_reloads
from tests.regimes.samples import planted, red_noise
from xr_regimes.numerics.fields.resampling import random_phases


def energy(uv):
    return uv.regimes.kinetic_energy()


def currents(seed, n_times=200, regimes=0.0):
    u, v = (red_noise(n_times, (4, 4), 2 * seed + i).assign_attrs(units="m/s") for i in (0, 1))
    return xr.Dataset({"u": u + regimes * planted(n_times, 3, (4, 4), 0, seed).values, "v": v})


def p_value(data, transform=None, seed=0, n=19):
    fit = (transform(data) if transform else data).regimes.kmeans(3, n_init=2)
    return float(fit.regimes.noise_test(data, n=n, transform=transform, seed=seed).p_value)


def test_surrogates_keep_cross_spectra():
    series = red_noise(101).values.reshape(101, -1).astype(np.float32)
    runs = [slice(0, 40), slice(40, 101)]
    surrogate = random_phases(series, runs, np.random.default_rng(0))
    for run in runs:
        a, b = (np.fft.rfft(values[run], axis=0) for values in (series, surrogate))
        np.testing.assert_allclose(b * b[:, :1].conj(), a * a[:, :1].conj(), rtol=1e-3, atol=0.1)
    assert np.abs(surrogate - series).mean() > 0.5 * series.std()


def test_level_on_red_noise():
    p_values = np.array([p_value(red_noise(200, seed=seed), seed=seed) for seed in range(60)])
    assert (p_values <= 0.05).mean() <= 0.1
    assert 0.35 < p_values.mean() < 0.7


def test_level_on_kinetic_energy_without_regimes():
    p_values = np.array([p_value(currents(seed), energy, seed) for seed in range(20)])
    assert (p_values <= 0.05).mean() <= 0.1
    assert 0.3 < p_values.mean() < 0.75


def test_power_on_planted_regimes():
    for seed in range(4):
        assert p_value(red_noise(300, seed=seed) + 4 * planted(300, seed=seed).values) == 0.05
    assert np.mean([p_value(currents(seed, 300, 6), energy) <= 0.05 for seed in range(4)]) >= 0.75


def test_skewed_fields_are_refused():
    with pytest.raises(ValueError, match=r"skewed.*transform="):
        p_value(energy(currents(0)))


def test_the_statistic_is_the_variance_explained(tmp_path):
    members = xr.concat(
        [planted(), planted()[::-1].assign_coords(time=planted().time)],
        "member",
        coords="different",
        compat="equals",
    )
    members[0, 4] = np.nan
    fit = members.regimes.kmeans(3, weights=None)
    test = fit.regimes.noise_test(members, n=9)
    total = ((members - members.mean(["member", "time"])) ** 2).sum()
    assert float(test.statistic) == pytest.approx(float(1 - fit.inertia / total), rel=1e-4)
    assert test.null.size == 9
    assert_reloads(test, tmp_path)


def test_transform_sees_objects_like_the_data():
    field = red_noise(100).where(lambda f: f.lat > 20).transpose("lat", "time", "lon")

    def square(data):
        xr.testing.assert_identical(data.isnull(), field.isnull())
        return data**2

    assert 0 < p_value(field, square, n=3) <= 1
