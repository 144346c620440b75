"""Selecting the snapshots of one season."""

from __future__ import annotations

import numpy as np

from xr_regimes.regimes.axes import Labelled, dates, is_monthly, time_axis

_INITIALS = "JFMAMJJASOND"
# The month on whose 21st each season begins.
_FIRST_MONTHS = {"winter": 12, "spring": 3, "summer": 6, "autumn": 9, "fall": 9}


def season(obj: Labelled, name: str) -> Labelled:
    """The snapshots of a named season, or of a run of months given by their initials."""
    first, n_months = _months(name)
    dim = time_axis(obj, "season")
    time = dates(obj, dim, "season")
    month = time.dt.month.values
    if name.lower() in _FIRST_MONTHS:
        # A monthly value goes with most of its days, wherever it is stamped.
        month = month - (True if is_monthly(time) else time.dt.day.values < 21)
    chosen = np.flatnonzero((month - first) % 12 < n_months)
    if not chosen.size:
        raise ValueError(
            f"No snapshot falls in {name}: the record has only months "
            f"{np.unique(time.dt.month).tolist()}. Choose another season."
        )
    return obj.isel({dim: chosen})


def _months(name: str) -> tuple[int, int]:
    """The first month, from 1, and the number of months."""
    if isinstance(name, str) and name.lower() in _FIRST_MONTHS:
        return _FIRST_MONTHS[name.lower()], 3
    if isinstance(name, str) and 0 < len(name) <= 12:
        starts = [at for at in range(12) if (2 * _INITIALS).startswith(name.upper(), at)]
        if len(starts) == 1:
            return starts[0] + 1, len(name)
        if starts:
            raise ValueError(
                f"{name!r} is the initial of several months. Select one by its number, as in "
                f"ds.sel(time=ds.time.dt.month == {starts[0] + 1})."
            )
    raise ValueError(
        "A season is 'winter', 'spring', 'summer', 'autumn', or the initials of consecutive "
        f"months such as 'DJF'; not {name!r}."
    )
