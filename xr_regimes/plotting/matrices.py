"""Regimes against regimes: Jaccard indices and transition probabilities."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xr_regimes.plotting.colors import lightness, regime_color
from xr_regimes.plotting.options import MapOptions
from xr_regimes.plotting.panels import figure_of, one_panel, regime_ticks
from xr_regimes.plotting.shares import largest, with_dims
from xr_regimes.plotting.text import axis_label

_AXIS_NAMES = {"regime": "Regime", "other_regime": "Other regime", "next_regime": "Next regime"}
_FRACTIONS: dict[Any, str] = {"jaccard": "Jaccard index", "probability": "Transition probability"}
_MOST_NUMBERED = 16
_LEVEL = 0.05


def draw_matrix(
    matrix: xr.DataArray,
    options: MapOptions,
    *,
    p_value: xr.DataArray | None = None,
    weight: xr.DataArray | None = None,
    notes: tuple[str, ...] = (),
) -> Figure:
    """Cells with their numbers. Of very many regimes, those with the greatest ``weight``."""
    matrix = _square(matrix)
    totals, kept = dict(matrix.sizes), _kept(matrix if weight is None else _square(weight))
    matrix = matrix.isel(kept)
    rows, columns = matrix.shape
    cell = min(0.6, 5.4 / max(rows, columns))
    size = (max(1.7 + cell * columns, 3.6), max(1.1 + cell * rows, 2.6))
    ax = one_panel(options.ax, options.figsize, size)
    bounded: dict[str, Any] = (
        {"vmin": 0, "vmax": 1, "cmap": "Blues"} if matrix.name in _FRACTIONS else {}
    )
    scale = options.scale(matrix, **bounded)
    ax.imshow(matrix.values, cmap=scale.cmap, norm=scale.norm, aspect="auto", **options.style)
    starred = np.zeros(matrix.shape, bool)
    if p_value is not None:
        starred = _square(p_value).isel(kept).values <= _LEVEL
        notes += (f"* p ≤ {_LEVEL}",)
    _write_numbers(ax, matrix.values, starred, scale, "small" if cell > 0.45 else "xx-small")
    for axis, dim in zip((ax.yaxis, ax.xaxis), matrix.dims, strict=True):
        cut = f" ({matrix.sizes[dim]} of {totals[dim]})" * (matrix.sizes[dim] < totals[dim])
        regime_ticks(axis, matrix[dim].values, _AXIS_NAMES[str(dim)] + cut)
    _color_edges(ax, *(matrix[dim].values for dim in matrix.dims))
    ax.set_title(", ".join(notes), size="small")
    options.colorbar([ax], scale, _FRACTIONS.get(matrix.name) or axis_label(matrix))
    return figure_of(ax)


def _square(array: xr.DataArray) -> xr.DataArray:
    return with_dims(array, *_AXIS_NAMES).transpose("regime", ...)


def _kept(weight: xr.DataArray) -> dict[Any, np.ndarray]:
    first, second = weight.dims
    return {
        first: largest(weight.fillna(0).max([second]).values),
        second: largest(weight.fillna(0).max([first]).values),
    }


def _write_numbers(
    ax: Axes, values: np.ndarray, starred: np.ndarray, scale: Any, size: str
) -> None:
    has_room = max(values.shape) <= _MOST_NUMBERED
    for (row, column), value in np.ndenumerate(values):
        number = f"{value:d}" if values.dtype.kind in "iu" else f"{value:.2f}"
        text = ("–" if np.isnan(value) else number) * has_room + "*" * int(starred[row, column])
        if text:
            is_dark = value == value and lightness(scale.cmap(scale.norm(value))) < 0.5
            color = "w" if is_dark else "k"
            ax.text(column, row, text, ha="center", va="center", size=size, color=color)


def _color_edges(ax: Axes, rows: np.ndarray, columns: np.ndarray) -> None:
    """A strip of each regime's colour where its tick would be."""
    ax.tick_params(length=0, pad=8)
    for draw, numbers, edge in ((ax.vlines, rows, -0.5), (ax.hlines, columns, len(rows) - 0.5)):
        starts, colors = np.arange(len(numbers)) - 0.5, [regime_color(n) for n in numbers]
        draw(
            np.full(len(numbers), edge),
            starts,
            starts + 1,
            colors=colors,
            linewidths=5,
            clip_on=False,
            zorder=3,
        )
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
