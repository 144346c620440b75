"""Recognising quantities by their attrs and names, in any letter case."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import xarray as xr

_UNITS_IN_NAME = re.compile(r"\s*[(\[](.*)[)\]]\s*$")


@dataclass(frozen=True)
class Quantity:
    """What marks a variable as one quantity. All entries are lower case."""

    standard_names: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    names: tuple[str, ...] = ()


def _degrees(direction: str) -> tuple[str, ...]:
    return tuple(
        f"{degree}{joint}{end}"
        for degree in ("degree", "degrees")
        for joint in ("_", " ", "")
        for end in (direction, direction[0])
    )


def words(text: str) -> tuple[str, ...]:
    """A table of names, written as one string."""
    return tuple(text.split())


LATITUDE = Quantity(
    ("latitude",),
    _degrees("north"),
    words("lat latitude lats nav_lat lat_rho tlat xlat geolat gphit yt_ocean"),
)
LONGITUDE = Quantity(
    ("longitude",),
    _degrees("east"),
    words("lon longitude lons long lng nav_lon lon_rho tlong tlon xlong geolon glamt xt_ocean"),
)


def attribute(variable: Any, *keys: str) -> str:
    """The first of these attrs that the variable has, in any case, as text; else ``""``."""
    lowered = {str(key).lower(): value for key, value in variable.attrs.items()}
    return next((str(lowered[key]).strip() for key in keys if key in lowered), "")


def plain_name(name: Hashable) -> str:
    """A name in lower case, without trailing units: ``"Lat (degrees_north)"`` gives ``"lat"``."""
    return _UNITS_IN_NAME.sub("", str(name)).strip().lower()


def units_of(variable: Any, name: Hashable = "") -> str:
    """Units from the attrs, else from brackets after the name; else ``""``."""
    bracketed = _UNITS_IN_NAME.search(str(name))
    return attribute(variable, "units", "unit") or (bracketed[1].strip() if bracketed else "")


def candidates(
    variables: Mapping[Any, xr.Variable] | Mapping[Any, xr.DataArray], quantity: Quantity
) -> list[Hashable]:
    """Names of the variables that best match: by standard name, else units, else name.

    A later clue also settles ties left by an earlier one. More than one name is an ambiguity.
    """
    clues = (
        lambda name: attribute(variables[name], "standard_name").lower() in quantity.standard_names,
        lambda name: units_of(variables[name], name).lower() in quantity.units,
        lambda name: plain_name(name) in quantity.names,
    )
    found: list[Hashable] = []
    for matches in clues:
        found = [name for name in found or variables if matches(name)] or found
    return found
