"""Finding the eastward and northward components of a velocity."""

from __future__ import annotations

import re
from collections.abc import Hashable

import xarray as xr

from xr_regimes.metadata import attribute, plain_name

_USUAL_PAIRS = (
    ("u", "v"), ("uo", "vo"), ("ua", "va"), ("uas", "vas"), ("u10", "v10"), ("u100", "v100"),
    ("ugos", "vgos"), ("ugosa", "vgosa"), ("uwnd", "vwnd"), ("uvel", "vvel"), ("ssu", "ssv"),
    ("ucur", "vcur"), ("water_u", "water_v"), ("vozocrtx", "vomecrty"), ("ubar", "vbar"),
    ("utotal", "vtotal"), ("uos", "vos"), ("siu", "siv"), ("ve", "vn"), ("ewct", "nsct"),
)  # fmt: skip
_DIRECTION_WORDS = (("eastward", "northward"), ("zonal", "meridional"), ("_x_", "_y_"))
# Cell sizes and slopes also come in x and y.
_MOTION = re.compile(r"velocity|current|wind|stress|transport|flux")
# As in u850 or 10m_u_component_of_wind. A last resort, since u_error matches too.
_LONE_U = re.compile(r"^u(?![a-z])|(?<=_)u(?=_component)")


def vector_pairs(dataset: xr.Dataset) -> list[tuple[Hashable, Hashable]]:
    """Every (eastward, northward) pair of data variables, by ``standard_name`` or usual names."""
    by_name = {plain_name(name): name for name in dataset.data_vars}
    pairs = [(by_name[u], by_name[v]) for u, v in _USUAL_PAIRS if u in by_name and v in by_name]
    standard_names = {
        name: _without_location(attribute(variable, "standard_name", "anomaly_of"))
        for name, variable in dataset.data_vars.items()
    }
    for described in ({name: key for key, name in by_name.items()}, standard_names):
        for east, north in _DIRECTION_WORDS:
            free = [name for name in described if not any(name in pair for pair in pairs)]
            pairs += _pairs_by_word({name: described[name] for name in free}, east, north)
    partners = {name: _LONE_U.sub("v", key) for key, name in by_name.items() if _LONE_U.search(key)}
    return pairs or [(name, by_name[key]) for name, key in partners.items() if key in by_name]


def _pairs_by_word(
    described: dict[Hashable, str], east: str, north: str
) -> list[tuple[Hashable, Hashable]]:
    """Variables described alike but for the direction. Namesakes pair in alphabetical order."""
    pairs: list[tuple[Hashable, Hashable]] = []
    for text in dict.fromkeys(text for text in described.values() if east in text):
        easts, norths = (
            sorted((name for name in described if described[name] == wanted), key=str)
            for wanted in (text, text.replace(east, north))
        )
        if len(easts) == len(norths) and (east != "_x_" or _MOTION.search(text)):
            pairs += zip(easts, norths, strict=True)
    return pairs


def _without_location(standard_name: str) -> str:
    # ROMS and CROCO append "_at_u_location"; the leading "_" lets "x_wind" match "_x_".
    return "_" + standard_name.lower().split("_at_")[0]
