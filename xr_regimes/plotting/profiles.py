"""Regimes of fields that are no maps: profiles along one dimension, and single numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xr_regimes.plotting.colors import regime_color
from xr_regimes.plotting.layers import Layer
from xr_regimes.plotting.panels import (
    Size,
    figure_of,
    inches,
    regime_ticks,
    side_legend,
    stacked_panels,
)
from xr_regimes.plotting.surfaces import as_axis, label_axis
from xr_regimes.plotting.text import percent, wrapped


def draw_profiles(
    layers: list[Layer], shares: dict[int, float], ax: Any, figsize: Size | None
) -> Figure:
    """A panel for each variable, with all the regimes in it."""
    axes = stacked_panels(ax, len(layers), figsize or (5.5, 0.6 + 2.4 * len(layers)))
    for panel, layer in zip(axes, layers, strict=True):
        if layer.field.ndim == 1:
            _bars(panel, layer)
        else:
            _lines(panel, layer, shares)
        panel.set_ylabel(wrapped(layer.label, inches(panel)[1]))
    return figure_of(axes[0])


def _is_marked(layer: Layer, number: int) -> np.ndarray:
    if layer.significant is None:
        return np.zeros(layer.field.sel(regime=number).shape, bool)
    return layer.significant.sel(regime=number).values == 1


def _bars(ax: Axes, layer: Layer) -> None:
    numbers = layer.field["regime"].values
    colors = [regime_color(number) for number in numbers]
    bars = ax.bar(range(numbers.size), layer.field.values, color=colors)
    ax.bar_label(bars, ["*" * int(_is_marked(layer, number)) for number in numbers])
    ax.axhline(0, color="k", linewidth=0.6)
    ax.margins(y=0.1)
    regime_ticks(ax.xaxis, numbers, "Regime")


def _lines(ax: Axes, layer: Layer, shares: dict[int, float]) -> None:
    coordinate = next(layer.field[dim] for dim in layer.field.dims if dim != "regime")
    x, lines = as_axis(coordinate), []
    for number in layer.field["regime"].values.tolist():
        y, marked = layer.field.sel(regime=number).values, _is_marked(layer, number)
        label = f"{number} ({percent(shares[number])})" if number in shares else str(number)
        lines += ax.plot(x, y, color=regime_color(number), label=label)
        ax.plot(x[marked], y[marked], "o", color=regime_color(number), markersize=4)
    label_axis(ax.xaxis, coordinate)
    side_legend(ax, lines)
