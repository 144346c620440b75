"""Synthetic ocean fields with planted regimes."""

from __future__ import annotations

import numpy as np
import xarray as xr

from xr_regimes.checks import check_count

_LAT = 37.6 + np.arange(58) / 24
_LON = -0.5 + np.arange(61) / 24
_MEAN_SPELL_DAYS = 12
_NOISE_MEMORY = 0.8
_NOISE_MODES = 40


def fields(n_days: int = 730, k: int = 4, *, seed: int = 0) -> xr.Dataset:
    """Daily temperature and currents that switch between ``k`` persistent regimes.

    The grid is like the Ibiza Channel's at 1/24°, with a coast and an island. Each regime is an
    eddy in a place of its own, warm or cold in turn. On top come spatially smooth red noise and,
    in temperature, an annual cycle that is larger than the regimes: cluster its anomalies.

    Parameters
    ----------
    n_days
        Length of the record, which starts on 1 January 1987.
    k
        Number of regimes. With 1, the record is noise about a single state.
    seed
        Seeds the sequence of regimes and the noise.

    Returns
    -------
    xarray.Dataset
        float32 ``thetao``, ``uo`` and ``vo`` on ``(time, lat, lon)``, NaN on land, with the true
        labels as the coordinate ``truth(time)``.

    Examples
    --------
    >>> import xr_regimes
    >>> dict(xr_regimes.synthetic.fields(100, k=3).sizes)
    {'time': 100, 'lat': 58, 'lon': 61}
    """
    n_days, k = check_count("n_days", n_days), check_count("k", k)
    rng = np.random.default_rng(check_count("seed", seed, least=0))
    truth = _spells(n_days, k, rng)
    y, x = np.meshgrid(np.linspace(0, 1, _LAT.size), np.linspace(0, 1, _LON.size), indexing="ij")
    land = (y > 0.58 + 2.0 * x) | (np.hypot((x - 0.88) / 0.075, (y - 0.6) / 0.05) < 1)
    eddies = _eddies(k, x, y)
    d_dy, d_dx = np.gradient(eddies, axis=(1, 2))
    current = 0.5 / np.hypot(d_dx, d_dy).max()
    season = np.cos(2 * np.pi * (np.arange(n_days) - 225) / 365.25)[:, None, None]

    def field(patterns: np.ndarray, noise: float, name: str, units: str) -> xr.Variable:
        values = _red_noise(n_days, x, y, rng) * np.float32(noise)
        values += patterns.astype(np.float32)[truth]
        values[:, land] = np.nan
        return xr.Variable(("time", "lat", "lon"), values, {"standard_name": name, "units": units})

    thetao = field(19.5 - y + 2 * eddies, 0.2, "sea_water_potential_temperature", "degrees_C")
    thetao.values += season.astype(np.float32) * (5 + y).astype(np.float32)
    return xr.Dataset(
        {
            "thetao": thetao,
            "uo": field(-current * d_dy, 0.06, "eastward_sea_water_velocity", "m s-1"),
            "vo": field(current * d_dx, 0.06, "northward_sea_water_velocity", "m s-1"),
        },
        coords={
            "time": xr.date_range("1987-01-01", periods=n_days),
            "lat": ("lat", _LAT, {"standard_name": "latitude", "units": "degrees_north"}),
            "lon": ("lon", _LON, {"standard_name": "longitude", "units": "degrees_east"}),
            "truth": ("time", truth, {"long_name": "planted regime", "n_regimes": k}),
        },
        attrs={"title": f"Synthetic fields with {k} planted regimes"},
    )


def _spells(n_days: int, k: int, rng: np.random.Generator) -> np.ndarray:
    # Regimes take turns in shuffled rounds, so that even a short record holds them all.
    lengths = 2 + rng.geometric(1 / (_MEAN_SPELL_DAYS - 2), size=n_days // 3 + 1)
    rounds = rng.permuted(np.tile(np.arange(k), (lengths.size // k + 1, 1)), axis=1)
    return np.repeat(rounds.ravel()[: lengths.size], lengths)[:n_days].astype(np.int32)


def _eddies(k: int, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    turn = np.arange(k)[:, None, None]
    angle = 2 * np.pi * (turn + 0.3) / k
    distance = np.hypot(x - 0.48 - 0.28 * np.cos(angle), y - 0.44 - 0.28 * np.sin(angle))
    return (-1.0) ** turn * np.exp(-0.5 * (distance / 0.085) ** 2)


def _red_noise(n_days: int, x: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Plane waves with autoregressive amplitudes, plus a little white noise; variance near 1."""
    kx, ky = rng.normal(scale=14, size=(2, _NOISE_MODES, 1, 1))
    waves = np.cos(kx * x + ky * y + rng.uniform(0, 2 * np.pi, kx.shape))
    amplitudes = rng.standard_normal((n_days, _NOISE_MODES))
    for day in range(1, n_days):
        amplitudes[day] *= np.sqrt(1 - _NOISE_MEMORY**2)
        amplitudes[day] += _NOISE_MEMORY * amplitudes[day - 1]
    noise = rng.standard_normal((n_days, *x.shape), dtype=np.float32)
    noise *= np.float32(0.2)
    waves *= np.sqrt(2 / _NOISE_MODES)
    noise += np.tensordot(amplitudes.astype(np.float32), waves.astype(np.float32), axes=1)
    return noise
