"""Testing a mean flow against a known one."""

from __future__ import annotations

import numpy as np
import xarray as xr

from xr_regimes.checks import check_number
from xr_regimes.drifters.currents import GriddedFlow
from xr_regimes.drifters.variables import derived_attrs, described
from xr_regimes.numerics.tracks.groups import ratio

_FLOW = ("u", "v", "u_error", "v_error", "ellipse_major", "ellipse_minor", "ellipse_angle")


def ztest(flow: xr.Dataset, truth: xr.Dataset, alpha: float) -> xr.Dataset:
    """See ``DriftersAccessor.ztest``."""
    alpha = check_number("alpha", alpha, above=0, below=1)
    needed = (*_FLOW, "n_independent", "lon", "lat")
    if any(name not in flow.variables or flow[name].dims != ("cluster",) for name in needed):
        raise ValueError("ztest needs the whole result of .drifters.mean_flow(). Call that first.")
    u, v, u_error, v_error, major, minor, angle, n, lon, lat = (
        flow[name].values for name in needed
    )
    departure = u + 1j * v - GriddedFlow(truth, "truth")(lon, lat)
    if np.isnan(departure).all():
        raise ValueError(
            f"truth has no values at any centre; these lie at longitudes {np.nanmin(lon):.4g} to "
            f"{np.nanmax(lon):.4g} and latitudes {np.nanmin(lat):.4g} to {np.nanmax(lat):.4g}."
        )
    # Along the axes of the variance ellipse, the two errors are uncorrelated.
    aligned = departure * np.exp(-1j * np.radians(angle))
    distance = ratio(aligned.real, major) ** 2 + ratio(aligned.imag, minor) ** 2
    p_value = (1 + distance) ** (-np.where(n > 2, n - 2, np.nan) / 2)  # Hotelling's T², in 2-D
    tested, passed = np.isfinite(p_value), p_value >= alpha
    variables = described(
        "cluster",
        z_u=ratio(departure.real, u_error),
        z_v=ratio(departure.imag, v_error),
        p_value=p_value,
        passed=passed,
    ) | described((), pass_fraction=ratio(passed.sum(), tested.sum()))
    return xr.Dataset(variables, flow.u.coords, derived_attrs(flow, "ztest", alpha=alpha))
