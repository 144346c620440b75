"""The velocity of each observation: the file's if it can be trusted, else from the positions."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping

import numpy as np
import xarray as xr

from xr_regimes.checks import warn
from xr_regimes.drifters.layouts import named
from xr_regimes.metadata import attribute, plain_name
from xr_regimes.numerics.tracks.residuals import correlation_of
from xr_regimes.vectors import vector_pairs

FASTEST_CURRENT = 5.0  # m/s
_OUTLIER_MEDIANS = 10
_MISLABELLED = 50  # how far off known units must be, by the positions, to be overruled
_MOST_COMPARED = 100_000
_LENGTHS = {"": 1.0, "c": 0.01, "centi": 0.01, "m": 0.001, "milli": 0.001, "k": 1e3, "kilo": 1e3}
_PERIODS = {"s": 1, "sec": 1, "second": 1, "h": 3600, "hr": 3600, "hour": 3600}
_PERIODS |= {"d": 86400, "day": 86400}
_SPEED = re.compile(
    rf"({'|'.join(_LENGTHS)})m(?:eters?|etres?)?"
    rf"(?:(?:/|per)({'|'.join(_PERIODS)})s?|({'|'.join(_PERIODS)})s?(?:-1|⁻¹))"
)
_OWN_NAMES = ("u", "ve", "ewct")
# Pairs that describe the drifter's surroundings, or a model's forcing, and not its motion.
_OTHER_FLOWS = re.compile(
    r"wind|stress|stokes|geostrophic|err|_qc|\bx_|\bu(10|100|as?|wnd|gosa?)\b"
)


def metres_per_second(units: str) -> float | None:
    """What one of these units is in m/s; None if they are not a known speed."""
    text = re.sub(r"[\s._*^{}]", "", units.lower())
    if text in ("knot", "knots", "kt", "kts", "kn"):
        return 1852 / 3600
    match = _SPEED.fullmatch(text)
    return _LENGTHS[match[1]] / _PERIODS[match[2] or match[3]] if match else None


def find_pair(
    variables: Mapping[Hashable, xr.Variable],
    u: Hashable | None,
    v: Hashable | None,
    *,
    own: bool,
) -> tuple[Hashable, Hashable] | None:
    """The eastward and northward velocity, if any: of the drifter itself, if ``own``."""
    if (u is None) != (v is None):
        raise ValueError("Give both u and v, or neither.")
    if u is not None:
        return named(variables, "u", u), named(variables, "v", v)
    described = {name: xr.Variable((), 0, variable.attrs) for name, variable in variables.items()}
    pairs = vector_pairs(xr.Dataset(described))
    if own:
        pairs = [pair for pair in pairs if not _is_other_flow(pair[0], variables[pair[0]])]
    pairs = [pair for pair in pairs if plain_name(pair[0]) in _OWN_NAMES] or pairs
    if len(pairs) > 1:
        remedy = "Name one with u=... and v=..." if own else "Select one pair of variables."
        raise ValueError(f"Any of {pairs} could be the velocity. {remedy}")
    return pairs[0] if pairs else None


def _is_other_flow(name: Hashable, variable: xr.Variable) -> bool:
    return bool(_OTHER_FLOWS.search(f"{plain_name(name)} {attribute(variable, 'standard_name')}"))


def scale_of(
    given: np.ndarray, differenced: np.ndarray, names: tuple[Hashable, Hashable], units: str
) -> float | None:
    """The factor that takes ``given`` to m/s, judged by the positions. None if it is of no use."""
    declared, label = metres_per_second(units), f"{names[0]!r} and {names[1]!r}"
    if not np.isfinite(given).any():
        warn(f"{label} hold no values, so velocities were computed from the positions.")
        return None
    stride = 1 + len(given) // _MOST_COMPARED
    check_direction(differenced[::stride], given[::stride], names[0])
    ours, theirs = _comparable(differenced[::stride], given[::stride])
    if not len(ours) and (declared or not (np.abs(differenced) > 0).any()):
        speed = np.nanmedian(np.abs(given))
        if declared is None and speed > FASTEST_CURRENT / 2:
            raise ValueError(
                f"{label} have no units, no tracks to compare with, and a median of {speed:.3g}, "
                'too fast for m/s. Set their units, as in ds.u.attrs["units"] = "cm/s".'
            )
        return declared or 1.0
    related = correlation_of(ours, theirs) > 0.5
    factor = np.median(np.abs(ours)) / np.median(np.abs(theirs)) if related else np.nan
    if declared is not None and not abs(np.log(factor / declared)) > np.log(_MISLABELLED):
        return declared
    for scale, name in ((1.0, "m/s"), (0.01, "cm/s")):
        if 0.7 < factor / scale < 1.4:
            if declared is not None:
                warn(f"{label} are labelled {units!r}, but match the positions as {name}.")
            return scale
    warn(
        f"{label} (units: {units or 'none'}) match the positions neither as m/s nor as cm/s, so "
        "velocities were computed from the positions."
    )
    return None


def _comparable(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows where both are moving, and neither is wild."""
    usable = (np.abs(ours) > 0) & (np.abs(theirs) > 0)
    ours, theirs = ours[usable], theirs[usable]
    if not len(ours):
        return ours, theirs
    a, b = np.abs(ours), np.abs(theirs)
    tame = (a <= _OUTLIER_MEDIANS * np.median(a)) & (b <= _OUTLIER_MEDIANS * np.median(b))
    return ours[tame], theirs[tame]


def check_direction(differenced: np.ndarray, given: np.ndarray, name: Hashable) -> None:
    """Refuse an eastward velocity that runs against the longitudes."""
    ours, theirs = _comparable(differenced, given)
    r = correlation_of(ours.real, theirs.real)
    is_significant = r * r * (len(ours) - 1) > 16 * (1 - r * r) and len(ours) > 1
    if r < -0.5 and is_significant:
        raise ValueError(
            f"{name!r} runs against the change in longitude (correlation {r:.2f}), so the "
            'longitudes seem to be positive west. Negate them first: ds["lon"] = -ds["lon"].'
        )


def impossible(velocity: np.ndarray, source: str, remedy: str) -> np.ndarray:
    """Where speeds are both too fast for the sea and far beyond the record's own; warns."""
    speed = np.abs(velocity)
    if not (speed > FASTEST_CURRENT).any():
        return np.zeros(len(speed), bool)
    wild = speed > max(FASTEST_CURRENT, _OUTLIER_MEDIANS * np.nanmedian(speed))
    warn(
        f"{source} speeds of up to {np.nanmax(speed):.3g} m/s; "
        f"{np.count_nonzero(speed > FASTEST_CURRENT)} exceed {FASTEST_CURRENT:g} m/s, which no "
        f"current reaches. {'Outliers among them are not used. ' * bool(wild.any())}{remedy}"
    )
    return wild
