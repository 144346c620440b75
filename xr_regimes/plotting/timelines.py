"""Regimes through time: the calendar of labels, the indices, and occurrence."""

from __future__ import annotations

import calendar
from typing import Any, NamedTuple

import matplotlib.dates
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from xr_regimes.plotting.colors import NO_REGIME, POOLED, regime_color
from xr_regimes.plotting.panels import (
    PAGE_WIDTH,
    Size,
    figure_of,
    one_panel,
    side_legend,
    stacked_panels,
)
from xr_regimes.plotting.shares import LARGEST, largest, swatches, with_dims
from xr_regimes.plotting.text import axis_label, name_text, plain
from xr_regimes.regimes.axes import (
    as_numbers,
    elapsed_days,
    holds_dates,
    is_monthly,
    sample_dims,
    time_coordinate,
    without_missing,
)
from xr_regimes.regimes.labels import n_regimes

_LEAST_CALENDAR_DAYS = 500


class _Boxes(NamedTuple):
    """Where each snapshot goes, in reading order."""

    left: np.ndarray
    right: np.ndarray
    row: np.ndarray


def draw_timeline(labels: xr.DataArray, ax: Axes | None, figsize: Size | None) -> Figure:
    """A row for each year of a long dated record; otherwise a row for each member."""
    labels, time = _in_time_order(labels, labels.dims)
    values = labels.values.reshape(-1, time.size)
    least = 3 if n_regimes(labels) > 8 else 1  # inches, for the legend
    if len(values) == 1 and _suits_calendar(time):
        boxes, first_month = _calendar_boxes(time)
        ax = one_panel(
            ax, figsize, (PAGE_WIDTH, np.clip(1.5 + 0.065 * np.ptp(boxes.row), least, 7))
        )
        _calendar_axes(ax, boxes, first_month)
    else:
        ax = one_panel(ax, figsize, (PAGE_WIDTH, np.clip(1.6 + 0.12 * len(values), least, 7)))
        x = _time_axis(ax, time)
        step = _usual_step(x)
        left, row = np.tile(x - step / 2, len(values)), np.repeat(np.arange(len(values)), x.size)
        boxes = _Boxes(left, left + step, row)
        ax.set_xlim(x[0] - step / 2, x[-1] + step / 2)
        _member_axis(ax, labels)
    ax.set_ylim(boxes.row.max() + 0.5, boxes.row.min() - 0.5)
    _fill(ax, boxes, values.ravel(), n_regimes(labels))
    return figure_of(ax)


def _in_time_order(array: xr.DataArray, dims: Any) -> tuple[xr.DataArray, xr.DataArray]:
    """The array with time last and rising, and its times."""
    dims = sample_dims(array, dims)
    order = np.argsort(as_numbers(without_missing(time_coordinate(array, dims[-1]))), kind="stable")
    array = array.transpose(..., *dims).isel({dims[-1]: order})
    return array, time_coordinate(array, dims[-1])


def _usual_step(x: np.ndarray) -> float:
    steps = np.diff(np.unique(x))
    return float(np.quantile(steps, 0.25, method="lower")) if steps.size else 1.0


def _suits_calendar(time: xr.DataArray) -> bool:
    if not holds_dates(time):
        return False
    days = elapsed_days(time)
    return days[-1] > _LEAST_CALENDAR_DAYS and _usual_step(days) < 32


def _first_month(months: np.ndarray) -> int:
    """Of months counted from 0, the one after the longest run that is missing."""
    present = np.unique(months)
    return int(present[np.diff(present, prepend=present[-1] - 12).argmax()])


def _calendar_boxes(time: xr.DataArray) -> tuple[_Boxes, int]:
    """Boxes in months since the year's start. A season's year starts with it, so it stays whole."""
    month = time.dt.month.values - 1
    first = _first_month(month)
    step = _usual_step(elapsed_days(time))
    if is_monthly(time):
        within, width = np.zeros(month.size), np.ones(month.size)
    else:
        hours = (time.dt.hour.values + time.dt.minute.values / 60) * (step < 1)
        within = (time.dt.day.values - 1 + hours / 24) / time.dt.days_in_month.values
        width = step / time.dt.days_in_month.values
    left = (month - first) % 12 + within
    return _Boxes(left, left + width, time.dt.year.values - (month < first)), first


def _calendar_axes(ax: Axes, boxes: _Boxes, first_month: int) -> None:
    months = np.arange(int(boxes.left.max()) + 1)
    ax.set_xticks(np.arange(months.size + 1), [])
    names = [calendar.month_abbr[(first_month + month) % 12 + 1] for month in months.tolist()]
    ax.set_xticks(months + 0.5, names, minor=True)
    ax.tick_params("x", which="minor", length=0, pad=5)
    ax.set_xlim(0, months.size)
    straddles = first_month + months.size > 12

    def year_text(year: float, _: int) -> str:
        return f"{year:.0f}" + f"/{(year + 1) % 100:02.0f}" * straddles

    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(FuncFormatter(year_text))
    ax.set_ylabel("Year")


def _member_axis(ax: Axes, labels: xr.DataArray) -> None:
    ax.set_yticks([])
    if labels.ndim == 1:
        return
    members = [labels[dim] for dim in labels.dims[:-1]]
    names = [", ".join(map(plain, row)) for row in _combinations(members)]
    places = np.arange(0, len(names), -(-len(names) // 15))
    ax.set_yticks(places, [names[place] for place in places])
    ax.set_ylabel(", ".join(map(name_text, members)))


def _combinations(coordinates: list[xr.DataArray]) -> Any:
    return zip(*(part.values.ravel() for part in xr.broadcast(*coordinates)), strict=True)


def _time_axis(ax: Axes, time: xr.DataArray) -> np.ndarray:
    """Label the x axis, and return the times in its units."""
    if time.dtype.kind == "M":
        locator = matplotlib.dates.AutoDateLocator(minticks=3)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(
            matplotlib.dates.ConciseDateFormatter(locator, show_offset=True)
        )
        return matplotlib.dates.date2num(time.values)
    if not holds_dates(time):
        ax.set_xlabel(axis_label(time))
        ax.ticklabel_format(axis="x", useOffset=False)
        return as_numbers(time)
    # matplotlib's dates know only the standard calendar.
    days = elapsed_days(time)
    if days[-1] < 1500:
        ax.set_xlabel(f"Days since {time.values[0].strftime('%Y-%m-%d')}")
        return days
    ax.set_xlabel("Year")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return time.dt.decimal_year.values


def _fill(ax: Axes, boxes: _Boxes, labels: np.ndarray, k: int) -> None:
    """One rectangle for each spell, so that no seams show between its snapshots."""
    left, right, row = boxes
    # Steps are a little uneven, as months are; only a real gap is left open.
    touches = (row[1:] == row[:-1]) & (left[1:] - right[:-1] < (right - left)[1:] / 2)
    right = np.append(np.where(touches, left[1:], right[:-1]), right[-1])
    first = np.flatnonzero(np.append(True, ~touches | (labels[1:] != labels[:-1])))
    x0, x1, y = left[first], right[np.append(first[1:], labels.size) - 1], row[first]
    corners = np.array([[x0, y - 0.5], [x1, y - 0.5], [x1, y + 0.5], [x0, y + 0.5]])
    counts = np.bincount(labels[labels >= 0], minlength=k)
    shown = largest(counts)
    colors = np.array([to_rgb(POOLED)] * k + [to_rgb(NO_REGIME)])
    colors[shown] = np.reshape([regime_color(number) for number in shown], (-1, 3))
    spells = PolyCollection(
        corners.transpose(2, 0, 1),  # type: ignore[arg-type]
        facecolors=colors[labels[first]],
        linewidths=0,
        antialiased=False,
        rasterized=first.size > 5000,
    )
    ax.add_collection(spells, autolim=False)
    side_legend(ax, swatches(shown, k - shown.size, unlabelled=bool((labels < 0).any())))


def draw_indices(index: xr.DataArray, ax: Any, figsize: Size | None) -> Figure:
    """A panel for each regime's index, with a line for each member."""
    index = with_dims(index, "regime")
    total, index = index.sizes["regime"], index.isel(regime=slice(LARGEST))
    index, time = _in_time_order(index, [dim for dim in index.dims if dim != "regime"])
    count = index.sizes["regime"]
    axes = stacked_panels(ax, count, figsize or (PAGE_WIDTH, 0.9 + 0.85 * count), shared=True)
    for panel, series in zip(axes, index.compute(), strict=True):
        x, y = _time_axis(panel, time), series.values.reshape(-1, time.size).T
        gaps = 1 + np.flatnonzero(np.diff(x) > 1.5 * _usual_step(x))
        x, y = np.insert(x.astype(float), gaps, np.nan), np.insert(y, gaps, np.nan, axis=0)
        number = series["regime"].item()
        panel.axhline(0, color="k", linewidth=0.5)
        panel.plot(x, y, color=regime_color(number), linewidth=0.9 if y.size < 3000 else 0.4)
        panel.margins(x=0)
        panel.set_ylabel(f"Regime {number}", size="small")
        panel.xaxis.label.set_visible(panel is axes[-1])
    note = f": {count} of {total} regimes" * (count < total)
    axes[0].set_title(f"Regime index, in standard deviations{note}", size="medium")
    return figure_of(axes[0])


def draw_occurrence(frequency: xr.DataArray, ax: Axes | None, figsize: Size | None) -> Figure:
    """Stacked bars of the regimes' shares of each month, season or year."""
    shares = with_dims(frequency, "regime").transpose("regime", ...).fillna(0)
    if "month" in shares.dims:
        months = shares["month"].values - 1
        shares = shares.isel(month=np.argsort((months - _first_month(months)) % 12))
    numbers, period = shares["regime"].values, shares[shares.dims[1]]
    ax = one_panel(ax, figsize, (PAGE_WIDTH if period.size > 12 else 5.8, 3))
    shown = largest(shares.values.sum(axis=1))
    stack = [(shares.values[at], regime_color(numbers[at])) for at in shown]
    if shown.size < numbers.size:
        stack.append((np.delete(shares.values, shown, axis=0).sum(axis=0), to_rgb(POOLED)))
    x, base = period.values if period.name == "year" else np.arange(period.size), 0.0
    for height, color in stack:
        ax.bar(x, height, bottom=base, color=color, width=0.85, linewidth=0)
        base = base + height
    if period.name == "year":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
        ax.set_xlabel("Year")
    else:
        name = calendar.month_abbr.__getitem__ if period.name == "month" else plain
        ax.set_xticks(x, [name(value) for value in period.values], size="small")
    ax.set(xlim=(x.min() - 0.6, x.max() + 0.6), ylim=(0, 1), ylabel="Share of snapshots")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    side_legend(ax, swatches(numbers[shown], numbers.size - shown.size))
    return figure_of(ax)
