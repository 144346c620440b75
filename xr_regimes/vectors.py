"""Finding the eastward and northward components of a velocity."""

from __future__ import annotations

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


def vector_pairs(dataset: xr.Dataset) -> list[tuple[Hashable, Hashable]]:
    """Every (eastward, northward) pair of data variables, by ``standard_name`` or usual names."""
    by_name = {plain_name(name): name for name in dataset.data_vars}
    by_standard_name = {
        _without_location(attribute(variable, "standard_name")): name
        for name, variable in dataset.data_vars.items()
    }
    pairs = [(by_name[u], by_name[v]) for u, v in _USUAL_PAIRS if u in by_name and v in by_name]
    for table in (by_name, by_standard_name):
        for key, name in table.items():
            for east, north in _DIRECTION_WORDS:
                partner = table.get(key.replace(east, north)) if east in key else None
                if partner is not None and not any({name, partner} & set(pair) for pair in pairs):
                    pairs.append((name, partner))
    return pairs


def _without_location(standard_name: str) -> str:
    # ROMS and CROCO append "_at_u_location"; the leading "_" lets "x_wind" match "_x_".
    return "_" + standard_name.lower().split("_at_")[0]
