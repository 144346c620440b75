"""Small inputs with a known answer, and the real records that several tests use."""

import functools

import numpy as np
import xarray as xr
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score

from tests.data import real_path


def as_field(values, name="sst", units="K"):
    n_times, n_lat, n_lon = values.shape
    coords = {
        "time": xr.date_range("2000-01-01", periods=n_times),
        "lat": np.linspace(20, 70, n_lat),
        "lon": np.linspace(-30, 20, n_lon),
    }
    return xr.DataArray(values, coords, name=name, attrs={"units": units})


def planted(n_times=150, k=3, shape=(5, 6), noise=0.3, seed=0):
    """Spells of five days in ``k`` random patterns, with their labels as ``truth``."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(rng.permutation(np.arange(-(-n_times // 5)) % k), 5)[:n_times]
    values = rng.normal(size=(k, *shape))[truth] + noise * rng.normal(size=(n_times, *shape))
    return as_field(values).assign_coords(truth=("time", truth))


def red_noise(n_times=300, shape=(5, 6), seed=0, memory=0.8):
    """Gaussian, autocorrelated, with a falling spectrum of EOFs, and without regimes."""
    rng = np.random.default_rng(seed)
    size = int(np.prod(shape))
    series = lfilter([1], [1, -memory], rng.normal(size=(n_times + 50, size)), axis=0)[50:]
    values = series / np.arange(1, size + 1) ** 0.7 @ rng.normal(size=(size, size))
    return as_field(values.reshape(n_times, *shape))


def sea_matrix(field):
    """float64 snapshots over the cells that always have data."""
    matrix = field.values.reshape(len(field), -1).astype(np.float64)
    return matrix[:, np.isfinite(matrix).all(axis=0)]


def ari(labels, truth):
    return adjusted_rand_score(np.ravel(truth), np.ravel(labels))


@functools.cache
def real(name):
    """One loaded field of a real record."""
    if name == "agulhas":
        files = sorted(real_path("gridded/globcurrent_agulhas_2002").glob("*.nc"))
        return xr.concat([xr.load_dataset(file) for file in files], "time").regimes.kinetic_energy()
    if name == "ostia":
        return xr.open_zarr(real_path("gridded/ostia_natl_daily.zarr")).to.load()
    if name == "ostia_anomalies":
        return real("ostia").regimes.anomalies()
    path = {
        "psi": "ncep_psi850_samerica_ndjf.nc",
        "z500": "ncep_z500_alps_daily.nc",
        "hadisst": "hadisst_5x5_monthly.nc",
        "duacs": "duacs_med_adt_2005T2.nc",
    }[name]
    field = xr.load_dataarray(real_path(f"gridded/{path}"))
    return field.where(field != -32767).dropna("time", how="all")
