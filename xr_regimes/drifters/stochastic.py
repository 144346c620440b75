"""Synthetic drifters with a known mean flow and diffusivity."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from xr_regimes.checks import check_count, check_number
from xr_regimes.drifters.times import Duration, duration
from xr_regimes.drifters.variables import described
from xr_regimes.numerics.sphere import EARTH_RADIUS_KM, wrap_longitude

if TYPE_CHECKING:
    from xr_regimes.drifters.currents import GriddedFlow

MOST_FIXES = 50_000_000
MOST_STEPS = 1_000_000
_RADIUS = 1000 * EARTH_RADIUS_KM
_LONGEST_SUBSTEP = 3 * 3600
# Longitude and latitude of the centre, radius and width of the rim in km, and anticlockwise speed
# along the rim in m/s.
_GYRES = (
    (-30, 45, 1000, 45, 0.40),
    (-35, 47, 330, 40, 0.25),
    (-25, 42, 240, 60, -0.25),
    (-26, 49, 100, 40, -0.30),
    (-34, 40, 120, 70, 0.15),
)
# Longitude, latitude, spread in km and share of the drifters, for each site of deployment.
_SITES = ((-30, 36.2, 60, 0.3), (-18, 43, 80, 0.2), (-26, 45, 150, 0.2), (-32, 45, 480, 0.3))


def currents() -> xr.Dataset:
    """The default mean flow of `drifters`: a basin with a narrow boundary current, and four gyres.

    The flow has no divergence. Its currents are 100 to 160 km wide at half their peak speed.

    Returns
    -------
    xarray.Dataset
        ``u`` and ``v`` in m/s on ``(lat, lon)``, every 0.1°.

    Examples
    --------
    >>> import xr_regimes
    >>> flow = xr_regimes.synthetic.currents()
    >>> round(float(flow.u.max()), 1)
    0.4
    """
    lon, lat = np.linspace(-60, 0, 601), np.linspace(25, 65, 401)
    lam, phi = np.radians(lon), np.radians(lat)[:, None]
    stream = np.zeros((lat.size, lon.size))
    for center_lon, center_lat, radius, width, speed in _GYRES:
        lam0, phi0 = np.radians([center_lon, center_lat])
        cosine = np.sin(phi) * np.sin(phi0) + np.cos(phi) * np.cos(phi0) * np.cos(lam - lam0)
        km = EARTH_RADIUS_KM * np.arccos(np.minimum(cosine, 1))
        scale = 1.4 * width
        rim = np.tanh((km - radius) / scale) - np.tanh((km + radius) / scale)  # flat at the centre
        stream += speed * 1000 * scale * rim
    d_dphi, d_dlam = np.gradient(stream / _RADIUS, phi[:, 0], lam)
    return xr.Dataset(
        described(("lat", "lon"), u=-d_dphi, v=d_dlam / np.cos(phi)),
        described("lon", lon=lon) | described("lat", lat=lat),
        {"title": "Synthetic mean flow"},
    )


def drifters(
    mean_flow: xr.Dataset | None = None,
    *,
    n: int = 200,
    days: float = 120,
    rms: float = 0.2,
    time_scale: Duration = "1D",
    step: Duration = "6h",
    start: tuple[ArrayLike, ArrayLike] | None = None,
    seed: int = 0,
) -> xr.Dataset:
    """Drifters carried by a steady flow and by random eddies.

    Each component of the eddy velocity is a first-order Langevin (Ornstein-Uhlenbeck) process, so
    the true diffusivity is ``rms² × time_scale``. A track ends where it leaves the grid or meets
    land (NaN).

    Parameters
    ----------
    mean_flow
        Velocities on one-dimensional longitude and latitude. By default, `currents`.
    n
        Number of drifters, all released on 1 January 2000.
    days
        Length of each track.
    rms
        Standard deviation of each component of the eddy velocity, in m/s.
    time_scale
        How long the eddy velocity takes to lose its memory.
    step
        Time between fixes.
    start
        Longitudes and latitudes of release: ``n`` of each, or one. By default, a few sites of
        uneven spread in the default flow, and evenly over the water in any other.
    seed
        Seeds the releases and the eddies.

    Returns
    -------
    xarray.Dataset
        ``id``, ``time``, ``lon``, ``lat``, ``u`` and ``v`` on ``obs``. The attribute
        ``diffusivity`` is the true value, in m²/s.

    Examples
    --------
    >>> import xr_regimes
    >>> tracks = xr_regimes.synthetic.drifters(n=10, days=5)
    >>> tracks.sizes["obs"], round(tracks.attrs["diffusivity"])
    (200, 3456)
    """
    from xr_regimes.drifters.currents import GriddedFlow

    n, days = check_count("n", n), check_number("days", days, above=0)
    rms = 0.0 if rms == 0 else check_number("rms", rms, above=0)
    memory, interval = duration("time_scale", time_scale), duration("step", step)
    rng = np.random.default_rng(check_count("seed", seed, least=0))
    fixes, substeps = _schedule(n, days, interval, memory)
    flow = GriddedFlow(currents() if mean_flow is None else mean_flow, "mean_flow")
    if start is None:
        start = _at_sites(n, rng) if mean_flow is None else _evenly(flow, n, rng)
    elif len(start) != 2 or any(np.size(part) not in (1, n) for part in start):
        raise ValueError(f"start must be (longitudes, latitudes), with 1 or n={n} values in each.")
    lon, lat = (np.broadcast_to(np.ravel(part).astype(float), n) for part in start)
    lon, lat, velocity = _integrate(
        flow, lon, lat, fixes, substeps, interval / substeps, rms, memory, rng
    )
    afloat = np.isfinite(velocity)
    if not afloat.any():
        raise ValueError("Every drifter starts on land or outside the grid of mean_flow.")
    ids, fix = np.nonzero(afloat)
    time = np.datetime64("2000-01-01", "ns") + fix * np.timedelta64(round(interval * 1e9), "ns")
    return xr.Dataset(
        described("obs", u=velocity.real[afloat], v=velocity.imag[afloat]),
        described("obs", id=ids, time=time, lon=wrap_longitude(lon[afloat]), lat=lat[afloat]),
        {"title": "Synthetic drifters", "diffusivity": rms**2 * memory},
    )


def _schedule(n: int, days: float, interval: float, memory: float) -> tuple[int, int]:
    """Fixes per drifter, and steps of the model per fix."""
    fixes = max(1, round(days * 86400 / interval))
    substeps = math.ceil(interval / min(_LONGEST_SUBSTEP, memory / 4))
    if n * fixes > MOST_FIXES:
        raise ValueError(
            f"These tracks would have {n * fixes:,} fixes, and the limit is {MOST_FIXES:,}. Lower "
            "n or days, or lengthen step."
        )
    if fixes * substeps > MOST_STEPS:
        raise ValueError(
            f"The model would take {fixes * substeps:,} steps, and the limit is {MOST_STEPS:,}. "
            "Lower days, or lengthen time_scale and step."
        )
    return fixes, substeps


def _at_sites(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    sites = np.array(_SITES)
    lon, lat, km, _ = sites[rng.choice(len(sites), n, p=sites[:, 3])].T
    lon, lat, _ = _moved(lon, lat, 1000 * km * _complex_noise(n, rng))
    return lon, lat


def _evenly(flow: GriddedFlow, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Places drawn by area, from the cells that have water at all four corners."""
    wet, sine = np.isfinite(flow.velocity), np.sin(np.radians(flow.lat))
    wet = wet[1:, 1:] & wet[1:, :-1] & wet[:-1, 1:] & wet[:-1, :-1]
    if not wet.any():
        raise ValueError("mean_flow has no cell with velocities at all four corners.")
    area = (wet * np.outer(np.diff(sine), np.diff(flow.lon))).ravel()
    row, column = np.unravel_index(rng.choice(area.size, n, p=area / area.sum()), wet.shape)
    lat = np.degrees(np.arcsin(rng.uniform(sine[row], sine[row + 1])))
    return rng.uniform(flow.lon[column], flow.lon[column + 1]), lat


def _complex_noise(n: int, rng: np.random.Generator) -> np.ndarray:
    return rng.standard_normal(2 * n).view(complex)


def _moved(lon: np.ndarray, lat: np.ndarray, metres: np.ndarray) -> tuple[np.ndarray, ...]:
    """The places after a step east + i north, and the factor that carries a vector there."""
    east, north, phi = metres.real / _RADIUS, metres.imag / _RADIUS, np.radians(lat)
    outward, up = np.cos(phi) - north * np.sin(phi), np.sin(phi) + north * np.cos(phi)
    turned = np.arctan2(east, outward)
    new_lat = np.degrees(np.arctan2(up, np.hypot(east, outward)))
    return lon + np.degrees(turned), new_lat, np.exp(-1j * turned * np.sin(phi))


def _integrate(
    flow: Callable[[np.ndarray, np.ndarray], np.ndarray],
    lon: np.ndarray,
    lat: np.ndarray,
    fixes: int,
    substeps: int,
    dt: float,
    rms: float,
    memory: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, ...]:
    """Positions and velocities (drifter, fix), by the midpoint rule; NaN once a track has ended."""
    n = len(lon)
    kept = np.exp(-dt / memory)
    eddy = rms * _complex_noise(n, rng)
    lons, lats, velocities = (
        np.empty((n, fixes)),
        np.empty((n, fixes)),
        np.empty((n, fixes), complex),
    )
    for count in range((fixes - 1) * substeps + 1):
        velocity = flow(lon, lat) + eddy
        if count % substeps == 0:
            fix = count // substeps
            lons[:, fix], lats[:, fix], velocities[:, fix] = lon, lat, velocity
        later = kept * eddy + rms * np.sqrt(1 - kept**2) * _complex_noise(n, rng)
        *midpoint, turn = _moved(lon, lat, velocity * (dt / 2))
        lon, lat, turn = _moved(lon, lat, (flow(*midpoint) * turn.conj() + (eddy + later) / 2) * dt)
        eddy = later * turn
    return lons, lats, velocities
