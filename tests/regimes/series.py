"""Label series and noise with known statistics, for tests and calibration."""

import numpy as np
import xarray as xr
from scipy.signal import lfilter


def daily(values, start="2001-01-01", **options):
    """Values along their first axis as a daily record; a second axis is cells."""
    values = np.asarray(values)
    time = xr.date_range(start, periods=len(values), unit="s", **options)
    return xr.DataArray(values, {"time": time}, ("time", "cell")[: values.ndim])


def persistent(rng, n, shares=(1, 1, 1, 1), spell=10, onward=0.0):
    """Spells of geometric length, whose regime is drawn by ``shares`` whatever came before.

    With probability ``onward`` the next regime is instead the next in number.
    """
    draws = rng.choice(len(shares), n, p=np.divide(shares, np.sum(shares)))
    if onward:
        for at in np.flatnonzero(rng.random(n) < onward):
            draws[at] = (draws[at - 1] + 1) % len(shares)
    return daily(draws[np.cumsum(rng.random(n) < 1 / spell) % n])


def red_noise(rng, n, cells, memory=0.9):
    """Independent first-order autoregressive cells of unit variance."""
    white = rng.standard_normal((n, cells))
    start = memory * rng.standard_normal((1, cells))
    return daily(lfilter([np.sqrt(1 - memory**2)], [1, -memory], white, axis=0, zi=start)[0])


def flickering(rng, n, k=4, memory=0.9):
    """The largest of ``k`` red series: like a fit's labels, they dither before they change."""
    return red_noise(rng, n, k, memory).argmax("cell")
