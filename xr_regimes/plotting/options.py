"""The keywords that maps and matrices take."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any

import xarray as xr

from xr_regimes.checks import check_count
from xr_regimes.plotting.colors import Scale, color_scale, draw_colorbar
from xr_regimes.plotting.panels import Size

_SCALE_KEYWORDS = ("cmap", "vmin", "vmax", "robust", "levels", "norm")


@dataclass(frozen=True)
class MapOptions:
    """Named as in xarray's plots."""

    ax: Any = None
    figsize: Size | None = None
    col_wrap: int | None = None
    projection: Any = None
    coastlines: bool = False
    add_colorbar: bool = True
    cbar_kwargs: dict[str, Any] | None = None
    colors: dict[str, Any] = field(default_factory=dict, init=False)
    style: dict[str, Any] = field(default_factory=dict, init=False)  # the rest, for matplotlib

    @classmethod
    def of(cls, keywords: dict[str, Any]) -> MapOptions:
        own = {one.name for one in fields(cls) if one.init}
        options = cls(**{key: value for key, value in keywords.items() if key in own})
        for key in keywords.keys() - own:
            (options.colors if key in _SCALE_KEYWORDS else options.style)[key] = keywords[key]
        if options.col_wrap is not None:
            check_count("col_wrap", options.col_wrap)
        return options

    def for_chart(self, ax: Any) -> dict[str, Any]:
        return {"ax": ax, "projection": self.projection, "coastlines": self.coastlines}

    def colorbar(self, axes: list, scale: Scale, label: str) -> None:
        if self.add_colorbar:
            draw_colorbar(axes, scale, label, self.cbar_kwargs)

    def scale(self, values: xr.DataArray, **defaults: Any) -> Scale:
        return color_scale(values, **(defaults | self.colors))
