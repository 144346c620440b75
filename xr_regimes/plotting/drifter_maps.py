"""Maps of tracks, groups and their statistics."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from xr_regimes.drifters.observations import Observations
from xr_regimes.numerics.sphere import unit_vectors
from xr_regimes.numerics.tracks.sampling import find_runs
from xr_regimes.plotting.arrows import Gauge, KeyEntry, draw_arrows, draw_ellipses, draw_key
from xr_regimes.plotting.charts import Chart
from xr_regimes.plotting.colors import PALETTE, POOLED
from xr_regimes.plotting.options import MapOptions
from xr_regimes.plotting.panels import given_axes, inches, side_legend
from xr_regimes.plotting.surfaces import Surface
from xr_regimes.plotting.text import axis_label, percent, units_text

# More points than this change nothing that can be seen.
_MOST_TRACK_POINTS = 1_000_000
_MOST_MEMBERS = 300_000
_MAP_INCHES = 5.6
_NEIGHBOURS = 8


def _map_axes(chart: Any, options: MapOptions, *, beside: float = 0, below: float = 0) -> Axes:
    """Dressed axes, in a figure with this many further inches for a colour bar or a key."""
    if options.ax is None:
        width = min(_MAP_INCHES, 5 / chart.shape)
        size = options.figsize or (max(width + 0.8 + beside, 5), width * chart.shape + 0.7 + below)
        figure = plt.figure(figsize=size, layout="compressed")
        ax = figure.add_subplot(projection=chart.projection)
    else:
        (ax,) = given_axes(options.ax, 1)
    chart.dress(ax, width=min(inches(ax)[0], inches(ax)[1] / chart.shape))
    return ax


def _chart_options(options: MapOptions) -> dict[str, Any]:
    return options.for_chart(None if options.ax is None else given_axes(options.ax, 1)[0])


def _chart(lon: np.ndarray, lat: np.ndarray, options: MapOptions) -> Chart:
    return Chart(lon, lat, **_chart_options(options))


def draw_tracks(obs: Observations, options: MapOptions) -> Axes:
    """A line for each unbroken stretch, in its drifter's colour, and a dot where each starts."""
    runs = find_runs(obs.drifter, obs.seconds, obs.max_gap)
    kept = np.zeros(obs.lon.size, bool)
    kept[:: -(-kept.size // _MOST_TRACK_POINTS)] = kept[runs.edges[:-1]] = True
    kept[runs.edges[1:] - 1] = True
    chart = _chart(obs.lon[kept], obs.lat[kept], options)
    ax = _map_axes(chart, options)
    x, y = chart.xy(obs.lon[kept], obs.lat[kept])
    breaks = 1 + np.flatnonzero((np.diff(runs.run[kept]) != 0) | chart.is_jump(np.diff(x)))
    drifter = obs.drifter[kept]
    colors = np.array(PALETTE)[drifter[np.append(0, breaks)] % len(PALETTE)]
    width = float(np.clip(120 / np.sqrt(x.size), 0.2, 1.2))
    style = {"color": colors, "linewidth": width, "rasterized": x.size > 20_000} | options.style
    lines = LineCollection(np.split(np.column_stack([x, y]), breaks), **style)
    ax.add_collection(lines, autolim=False)
    first = np.flatnonzero(np.diff(drifter, prepend=-1))
    size = np.clip(40 / np.sqrt(first.size), 0.5, 4)
    ax.plot(x[first], y[first], "o", color="k", markersize=size, markeredgewidth=0)
    drifters = f"{first.size:,} drifter{'s' * (first.size > 1)}"
    ax.set_title(f"{drifters}, {obs.lon.size:,} observations; dots mark starts", size="medium")
    return ax


def draw_groups(groups: xr.Dataset, options: MapOptions) -> Axes:
    """The members of each group in a colour unlike its neighbours', and its centre."""
    rows = np.flatnonzero(np.isin(groups["labels"].values, groups["cluster"].values))
    total, names = rows.size, np.unique(groups["labels"].values[rows])
    if total > _MOST_MEMBERS:
        rows = np.random.default_rng(0).choice(rows, _MOST_MEMBERS, replace=False)
    lon, lat, labels = (groups[name].values[rows] for name in ("lon", "lat", "labels"))
    chart = _chart(lon, lat, options)
    ax = _map_axes(chart, options)
    at = pd.Index(np.atleast_1d(groups["cluster"])).get_indexer(names)
    centres = [np.atleast_1d(groups[name])[at] for name in ("center_lon", "center_lat")]
    hues, (x, y) = _unlike_neighbours(*centres)[names.searchsorted(labels)], chart.xy(lon, lat)
    size = np.clip(450 / np.sqrt(rows.size), 1, 4)
    style = {"markersize": size, "markeredgewidth": 0, "rasterized": True} | options.style
    for hue in np.unique(hues):
        ax.plot(x[hues == hue], y[hues == hue], "o", color=PALETTE[hue])[0].set(**style)
    size = np.clip(55 / np.sqrt(names.size), 0.5, 5)
    ring = {"markeredgecolor": "w", "markeredgewidth": size / 7}
    ax.plot(*chart.xy(*centres), "o", color="k", markersize=size, **ring)
    kind = "bin" if groups.attrs.get("method") == "bin" else "cluster"
    ax.set_title(
        f"{total:,} observations in {names.size:,} {kind}{'s' * (names.size > 1)}", size="medium"
    )
    return ax


def _unlike_neighbours(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    """For each centre, the first hue that none of the nearest has taken."""
    from scipy.spatial import KDTree

    points, hues = unit_vectors(lon, lat), [-1] * lon.size
    nearest = KDTree(points).query(points, range(1, min(_NEIGHBOURS + 1, lon.size) + 1))[1]
    around = [set(row) for row in nearest.tolist()]
    for index, row in enumerate(nearest.tolist()):
        for other in row:
            around[other].add(index)
    for index, others in enumerate(around):
        free = set(range(len(PALETTE))) - {hues[other] for other in others}
        hues[index] = min(free, default=index % len(PALETTE))
    return np.array(hues)


def draw_mean_flow(flow: xr.Dataset, ellipses: bool, options: MapOptions) -> Axes:
    """An arrow for each group, grey if it is within its errors, over its variance ellipse."""
    places = flow["lon"].values, flow["lat"].values
    chart = _chart(*places, options)
    ax = _map_axes(chart, options, below=0.5)
    velocity, units = flow["u"].values + 1j * flow["v"].values, units_text(flow["u"])
    spacing = float(np.clip(np.sqrt(chart.shape / velocity.size), 0.012, 0.1))
    style = {"color": "k", "width": np.clip(spacing / 13, 0.0016, 0.005)} | options.style
    gauge = Gauge.fitting(np.abs(velocity), 1.1 * spacing, style.pop("scale", None))
    key: list[KeyEntry] = [gauge.arrow(units)]
    is_sure = np.ones(velocity.size, bool)
    if "u_error" in flow and "v_error" in flow:
        is_sure = np.any([abs(flow[c]) > 2 * flow[f"{c}_error"] for c in "uv"], axis=0)
        unsure = np.where(is_sure, np.nan, velocity)
        draw_arrows(ax, chart, places, unsure, gauge, **(style | {"color": "0.55"}))
    draw_arrows(ax, chart, places, np.where(is_sure, velocity, np.nan), gauge, **style)
    if ellipses and "ellipse_major" in flow:
        shapes = tuple(flow[f"ellipse_{part}"].values for part in ("major", "minor", "angle"))
        spread = Gauge.fitting(shapes[0], 0.3 * spacing)
        draw_ellipses(ax, chart, places, shapes, spread)
        key.insert(1, spread.circle(units, ax.get_data_ratio() * chart.aspect))
    draw_key(ax, key, "" if is_sure.all() else "grey arrows are not 2 standard errors from zero")
    return ax


def draw_field(field: xr.DataArray, options: MapOptions, vector: Any = None) -> Axes:
    """A dot for each group, or the cells of a grid, with any arrows on top."""
    surface = Surface(field, **_chart_options(options))
    ax = _map_axes(surface.chart, options, beside=1, below=0.3 * (vector is not None))
    # A few negative estimates must not make a diffusivity look like an anomaly.
    is_diffusivity = "diffusivity" in field.attrs.get("long_name", "") and field.median() > 0
    floor = {"vmin": 0, "cmap": "viridis"} if is_diffusivity else {"vmin": 0} if vector else {}
    scale = options.scale(field, robust=True, under_arrows=vector is not None, **floor)
    surface.shade(
        ax, field, land=False, **({"cmap": scale.cmap, "norm": scale.norm} | options.style)
    )
    if vector is not None:
        thinned = surface.sparse(36)
        u, v = (surface.values(part)[thinned] for part in vector)
        gauge = Gauge.fitting(np.hypot(u, v), 1.4 / max(u.shape[-1], 8))
        draw_arrows(ax, surface.chart, (surface.x[thinned], surface.y[thinned]), u + 1j * v, gauge)
        draw_key(ax, [gauge.arrow(units_text(vector[0]))])
    options.colorbar([ax], scale, axis_label(field))
    return ax


def draw_ztest(test: xr.Dataset, options: MapOptions) -> Axes:
    """Where the mean flow agrees with the truth, and where it does not."""
    chart = _chart(test["lon"].values, test["lat"].values, options)
    ax = _map_axes(chart, options, beside=1)
    x, y = chart.xy(test["lon"].values, test["lat"].values)
    tested, passed = test["p_value"].notnull().values, test["passed"].values == 1
    outcomes = {
        "passed": (passed, "o", PALETTE[0]),
        "failed": (tested & ~passed, "X", PALETTE[5]),
        "not tested": (~tested, ".", POOLED),
    }
    style = {"markersize": np.clip(100 / np.sqrt(x.size), 2, 7), "markeredgewidth": 0}
    marks = [
        ax.plot(x[rows], y[rows], marker, color=color, label=name, **(style | options.style))[0]
        for name, (rows, marker, color) in outcomes.items()
        if rows.any()
    ]
    side_legend(ax, marks, None)
    share = percent(passed.sum() / max(tested.sum(), 1))
    ax.set_title(f"{share} of {tested.sum():,} tested groups passed", size="medium")
    return ax
