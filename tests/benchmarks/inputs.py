"""Fields for the benchmarks, of any size."""

import numpy as np
import xarray as xr
from scipy.signal import lfilter

PAPER = (12_996, 3_136)


def red_noise(n_times, n_cells, rng):
    """Smooth in time, with a power-law spectrum of EOFs and a white floor; variance near 1."""
    n_modes = min(200, n_cells)
    series = lfilter([0.436], [1, -0.9], rng.standard_normal((n_times, n_modes)), axis=0)
    strength = np.arange(1, n_modes + 1) ** -0.6
    series *= strength / np.linalg.norm(strength)
    values = series.astype(np.float32) @ rng.standard_normal((n_modes, n_cells), np.float32)
    for row in values:
        row += 0.2 * rng.standard_normal(n_cells, np.float32)
    return values


def _planted(n_times, n_cells, k, rng):
    labels = np.repeat(rng.integers(k, size=n_times // 10 + 1), 10)[:n_times]
    return 0.7 * rng.standard_normal((k, n_cells), np.float32)[labels]


def as_field(values, name):
    n_times, n_cells = values.shape
    n_lat = max(n for n in range(1, int(n_cells**0.5) + 1) if n_cells % n == 0)
    coords = {
        "time": xr.date_range("1987-01-01", periods=n_times, unit="s"),
        "lat": np.linspace(37.6, 40, n_lat),
        "lon": np.linspace(-0.5, 2, n_cells // n_lat),
    }
    return xr.DataArray(values.reshape(n_times, n_lat, -1), coords, name=name)


def temperature(n_times, n_cells, planted=0, seed=0):
    """Kelvins in float32: an annual cycle, red noise and any planted regimes."""
    rng = np.random.default_rng(seed)
    values = red_noise(n_times, n_cells, rng)
    if planted:
        values += _planted(n_times, n_cells, planted, rng)
    cycle = (1 if planted else 5) * np.cos(2 * np.pi * np.arange(n_times) / 365.25)
    values += (290 + cycle[:, None]).astype(np.float32)
    return as_field(values, "sst")


def energy(n_times, n_cells, planted=0, seed=0):
    """Heavy-tailed: half the sum of two squared fields."""
    rng = np.random.default_rng(seed)
    u, v = red_noise(n_times, n_cells, rng), red_noise(n_times, n_cells, rng)
    if planted:
        u += 2 * _planted(n_times, n_cells, planted, rng)
    return as_field((u * u + v * v) / 200, "ke")


def as_matrix(field):
    """What a script would hand to scikit-learn."""
    return field.transpose("time", ...).values.reshape(field.sizes["time"], -1)
