"""A map of each regime: centroids, codebooks and composites."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xr_regimes.checks import check_count
from xr_regimes.plotting.arrows import Gauge, draw_arrows, draw_key
from xr_regimes.plotting.colors import regime_color
from xr_regimes.plotting.layers import Layer
from xr_regimes.plotting.options import MapOptions
from xr_regimes.plotting.panels import PAGE_HEIGHT, PAGE_WIDTH, figure_of, given_axes, inches
from xr_regimes.plotting.profiles import draw_profiles
from xr_regimes.plotting.shares import largest
from xr_regimes.plotting.surfaces import Surface
from xr_regimes.plotting.text import percent, plain, units_text

MOST_PANELS = 100
_LEAST_PANEL_WIDTH = 1.1  # inches, as are the next two
_TITLE_HEIGHT = 0.33
_SIDES = 1.45


@dataclass(frozen=True)
class Panels:
    """Which regimes are drawn, and what is known of them."""

    numbers: np.ndarray
    shares: dict[int, float] = field(default_factory=dict)
    places: np.ndarray | None = None  # the row and column of each unit of a SOM
    note: str = ""
    names: dict[int, str] = field(default_factory=dict)

    def title(self, number: int, width: float) -> str:
        name = f"Regime {number}" if width > 1.4 else str(number)
        name = plain(self.names.get(number, "")) or name
        return f"{name} ({percent(self.shares[number])})" if number in self.shares else name


def choose_panels(
    regimes: xr.DataArray, shares: xr.DataArray | None, most: int | None, hexagonal: bool
) -> Panels:
    """All the regimes, a SOM's in their grid; or the largest, if there are too many."""
    numbers = regimes.values
    known = {} if shares is None else dict(zip(numbers.tolist(), shares.values, strict=True))
    if most is None and {"row", "col"} <= set(regimes.coords) and 1 < numbers.size <= MOST_PANELS:
        places = np.column_stack([regimes["row"], regimes["col"]]).astype(float)
        is_unit = (places >= 0).all(axis=1)  # matching can leave numbers without a unit
        places = places[is_unit]
        if hexagonal:  # as in MiniSom: alternate columns, from the last, sit half a row higher
            places[:, 0] -= 0.5 * ((places[:, 1].max() - places[:, 1]) % 2 == 0)
        return Panels(numbers[is_unit], known, places - places.min(axis=0))
    if most is not None and check_count("most", most) > MOST_PANELS:
        raise ValueError(f"most={most} is past the limit of {MOST_PANELS} panels. Lower it.")
    shown = largest(np.ones(numbers.size) if shares is None else shares.values, most)
    note = ""
    if shown.size < numbers.size:
        note = f"{shown.size} of {numbers.size} regimes"
        if shares is not None:
            note = (
                f"The largest {note}, with {percent(shares.values[shown].sum())} of the snapshots"
            )
    return Panels(numbers[shown], known, None, note)


class _Block(NamedTuple):
    """One layer's panels on the page."""

    layer: Layer
    surface: Surface
    places: np.ndarray
    width: float  # of one panel, in inches

    @property
    def size(self) -> tuple[float, float]:
        rows, columns = self.places.max(axis=0) + 1
        height = rows * (self.width * self.surface.chart.shape + _TITLE_HEIGHT)
        key = 0.25 * (self.layer.vector is not None)
        return columns * self.width + _SIDES, max(height, 1.7) + 0.3 + key


def draw_maps(layers: list[Layer], panels: Panels, options: MapOptions) -> Figure:
    """A block of panels for each layer, each block on one colour scale."""
    layers = [layer.of_regimes(panels.numbers) for layer in layers]
    if not any(layer.is_map for layer in layers):
        return draw_profiles(layers, panels.shares, options.ax, options.figsize)
    layers, count = [layer for layer in layers if layer.is_map], panels.numbers.size
    given = None if options.ax is None else given_axes(options.ax, count * len(layers))
    blocks = _blocks(layers, panels, options, given)
    if given is None:
        groups = _new_axes(blocks, options, panels.note)
    else:
        groups = [given[start : start + count] for start in range(0, len(given), count)]
    for block, axes in zip(blocks, groups, strict=True):
        _draw_block(block, axes, panels, options)
    return figure_of(groups[0][0])


def _blocks(
    layers: list[Layer], panels: Panels, options: MapOptions, given: list[Axes] | None
) -> list[_Block]:
    count = panels.numbers.size
    surfaces = [
        Surface(layer.field, **options.for_chart(given and given[index * count]))
        for index, layer in enumerate(layers)
    ]
    shape, places = sum(surface.chart.shape for surface in surfaces), panels.places
    if given:  # each in a row and column of its own, so that all keep their tick labels
        places, width = np.column_stack([np.arange(count)] * 2), inches(given[0])[0]
    else:
        if places is None or options.col_wrap is not None:
            columns = options.col_wrap or _columns(count, shape, len(layers))
            places = np.column_stack(np.divmod(np.arange(count), columns)).astype(float)
        rows, columns = places.max(axis=0) + 1
        page_width, page_height = options.figsize or (PAGE_WIDTH, PAGE_HEIGHT)
        tallest = min(
            page_height / rows - len(layers) * (_TITLE_HEIGHT + 0.3 / rows), 3 * len(layers)
        )
        width = max(min((page_width - _SIDES) / columns, tallest / shape), _LEAST_PANEL_WIDTH)
    return [_Block(*pair, places, width) for pair in zip(layers, surfaces, strict=True)]


def _columns(count: int, shape: float, n_layers: int) -> int:
    """The number of columns that leaves few holes and a figure somewhat wider than tall."""

    def cost(columns: int) -> float:
        rows = math.ceil(count / columns)
        holes, is_sliver = (rows * columns - count) / count, shape / n_layers / columns < 0.13
        return abs(math.log(rows * shape / columns / 0.6)) + 3 * holes + is_sliver

    return min(range(1, min(count, 6) + 1), key=cost)


def _new_axes(blocks: list[_Block], options: MapOptions, note: str) -> list[list[Axes]]:
    widths, heights = zip(*(block.size for block in blocks), strict=True)
    size = options.figsize or (max(widths), sum(heights) + 0.3 * bool(note))
    staggered = any((block.places % 1).any() for block in blocks)
    simple = len(blocks) == 1 and not staggered
    figure = plt.figure(figsize=size, layout="compressed" if simple else "constrained")
    if note:
        figure.suptitle(note, size="small", wrap=True)
    parts: Any = [figure]
    if len(blocks) > 1:
        parts = figure.subfigures(len(blocks), height_ratios=heights)
    groups, split = [], 1 + staggered
    for block, part in zip(blocks, parts, strict=True):
        cells = (block.places * (split, 1)).astype(int)
        grid = part.add_gridspec(*(cells.max(axis=0) + np.array([split, 1])))
        projection = block.surface.chart.projection
        groups.append(
            [part.add_subplot(grid[r : r + split, c], projection=projection) for r, c in cells]
        )
    return groups


def _draw_block(block: _Block, axes: list[Axes], panels: Panels, options: MapOptions) -> None:
    layer, surface, places, width = block
    scale = options.scale(layer.field, under_arrows=layer.vector is not None)
    style = {"cmap": scale.cmap, "norm": scale.norm} | options.style
    for index, (ax, number) in enumerate(zip(axes, panels.numbers.tolist(), strict=True)):
        same_column = places[:, 1] == places[index, 1]
        left = places[index, 1] == places[np.abs(places[:, 0] - places[index, 0]) < 1, 1].min()
        bottom = places[index, 0] == places[same_column, 0].max()
        surface.chart.dress(ax, left=bool(left), bottom=bool(bottom), width=width)
        values = layer.field.isel(regime=index)
        if values.notnull().any():
            surface.shade(ax, values, **style)
        else:
            ax.text(0.5, 0.5, "empty", ha="center", va="center", transform=ax.transAxes)
        if layer.significant is not None:
            _stipple(ax, surface, layer.significant.sel(regime=number), width)
        ax.set_title(panels.title(number, width), size="medium" if width > 2 else "small", pad=4)
        for spine in ax.spines.values():
            spine.set(edgecolor=regime_color(number), linewidth=2)
    if layer.vector is not None:
        _draw_vectors(axes, surface, layer.vector, width)
    options.colorbar(axes, scale, layer.label)


def _stipple(ax: Axes, surface: Surface, significant: xr.DataArray, width: float) -> None:
    thinned = surface.sparse(14 * width)
    marked = surface.values(significant)[thinned] == 1
    x, y = surface.chart.xy(surface.x[thinned][marked], surface.y[thinned][marked])
    size = 2.4 if surface.corners else 4
    ax.plot(x, y, "o", color="k", markersize=size, markeredgecolor="w", markeredgewidth=0.35)


def _draw_vectors(axes: list[Axes], surface: Surface, vector: Any, width: float) -> None:
    across = 8 * width
    thinned = surface.sparse(across)
    u, v = (
        [surface.values(one)[thinned] for one in part.transpose("regime", ...)] for part in vector
    )
    velocity = np.array(u) + 1j * np.array(v)
    gauge = Gauge.fitting(np.abs(velocity), 1.3 / min(across, max(velocity.shape[-1], 8)))
    for ax, one in zip(axes, velocity, strict=True):
        places = surface.x[thinned], surface.y[thinned]
        draw_arrows(ax, surface.chart, places, one, gauge, width=0.012 / width)
    draw_key(axes[-1], [gauge.arrow(units_text(vector[0]))])
