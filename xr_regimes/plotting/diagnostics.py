"""Figures that judge a set of regimes."""

from __future__ import annotations

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from xr_regimes.plotting.colors import PALETTE, POOLED, regime_color
from xr_regimes.plotting.panels import regime_ticks, side_legend
from xr_regimes.plotting.shares import largest, swatches
from xr_regimes.plotting.text import plain
from xr_regimes.regimes.labels import align_samples, n_regimes

_CANDIDATES = {"k": "Number of regimes, k", "grid": "Shape of the map", "thr": "Threshold, thr"}
_ACCENT = PALETTE[5]
_MOST_BLADE_POINTS = 2000


def draw_sweep(ax: Axes, sweep: xr.Dataset) -> None:
    """The mean silhouette of each candidate, with the knee and the best marked."""
    (dim,) = sweep["silhouette"].dims
    candidates, scores = sweep[dim].values, sweep["silhouette"].values
    x = np.arange(candidates.size) if dim == "grid" else candidates
    ax.plot(x, scores, "o-", color="k", markersize=4, linewidth=1)
    # A curve that never falls has no knee, though the result must name one.
    falls = (np.diff(scores[np.isfinite(scores)]) < 0).any()
    marks = {"knee": ("o", _ACCENT, 13), "best": ("s", PALETTE[0], 8)}
    for name, (marker, color, size) in marks.items():
        chosen = candidates == sweep[name].values if name in sweep else np.zeros(x.size, bool)
        if chosen.any() and (falls or name == "best"):
            label = f"{name.replace('best', 'highest')}: {plain(sweep[name].values)}"
            (ring,) = ax.plot(x[chosen], scores[chosen], marker, color=color, label=label)
            ring.set(markerfacecolor="none", markeredgewidth=1.5, markersize=size)
    if dim == "grid":
        ax.set_xticks(x, [plain(name).replace("x", "×") for name in candidates])
    elif dim == "k":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel=_CANDIDATES[str(dim)], ylabel="Mean silhouette")
    ax.margins(0.06, 0.1)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small", labelspacing=0.9, borderpad=0.7)


def draw_silhouette(ax: Axes, values: xr.DataArray, labels: xr.DataArray | None) -> None:
    """The snapshots' silhouettes in falling order, regime by regime if the labels are known."""
    groups = [(values.values.ravel(), POOLED)]
    if labels is not None:
        labels, values = align_samples(labels, values)
        flat, numbers = values.transpose(*labels.dims).values.ravel(), labels.values.ravel()
        k = n_regimes(labels)
        shown = largest(np.bincount(numbers[numbers >= 0], minlength=k))
        groups = [(flat[numbers == number], regime_color(number)) for number in shown]
        groups.append((flat[~np.isin(numbers, shown)], POOLED))
        side_legend(ax, swatches(shown, k - shown.size))
    start = 0
    for group, color in groups:
        if (blade := -np.sort(-group[np.isfinite(group)])).size:
            at = np.unique(np.linspace(0, blade.size, _MOST_BLADE_POINTS).astype(int))
            heights = blade[np.minimum(at, blade.size - 1)]
            ax.fill_between(start + at, heights, step="post", color=color, linewidth=0)
            start += blade.size
    mean = float(values.mean())
    ax.axhline(0, color="k", linewidth=0.6)
    ax.axhline(mean, color="k", linewidth=1, linestyle="--")
    ax.set_title(f"Mean silhouette {mean:.2f} (dashed)", size="medium")
    ax.set(xlim=(0, max(start, 1)), xlabel="Snapshots, sorted", ylabel="Silhouette")


def draw_noise_test(ax: Axes, test: xr.Dataset) -> None:
    """The data's statistic against those of the surrogates."""
    null = test["null"].values
    ax.hist(null, bins="sqrt", color=POOLED, label=f"{null.size} Gaussian surrogates")
    label = f"data (p = {float(test['p_value']):.2g})"
    ax.axvline(float(test["statistic"]), color=_ACCENT, linewidth=2, label=label)
    ax.margins(x=0.06)
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True))
    ax.set(xlabel="Variance explained by k-means", ylabel="Surrogates")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize="small")


def draw_stability(ax: Axes, stability: xr.Dataset) -> None:
    """A bar for each regime's Jaccard index under resampling."""
    total = stability.sizes["regime"]
    jaccard = stability["jaccard"][largest(np.ones(total))]
    numbers = jaccard["regime"].values
    bars = ax.bar(range(numbers.size), jaccard.values, color=[regime_color(n) for n in numbers])
    if numbers.size <= 10:
        ax.bar_label(bars, fmt="%.2f", size="small")
    regime_ticks(
        ax.xaxis, numbers, "Regime" + f" ({numbers.size} of {total})" * (numbers.size < total)
    )
    ax.set(ylim=(0, 1.08), ylabel="Jaccard index under resampling")
    ax.set_title(f"Classifiability {float(stability['classifiability']):.2f}", size="medium")


def draw_spells(ax: Axes, spells: xr.Dataset) -> None:
    """Kaplan–Meier curves, in which a censored spell counts as lasting at least its length."""
    from scipy.stats import CensoredData, ecdf

    label, length = spells["label"].values, spells["length"].values
    time_in = np.bincount(label, length)
    shown, lines = largest(time_in), []
    for number in shown[time_in[shown] > 0]:
        own = label == number
        lengths = CensoredData.right_censored(length[own], spells["censored"].values[own] == 1)
        steps = np.arange(1, length[own].max() + 1)
        lasting = ecdf(lengths).sf.evaluate(steps - 0.5)
        lines += ax.plot(steps, lasting, ".-", color=regime_color(number), label=str(number))
    ax.set(yscale="log", xlabel="Length [time steps]", ylabel="Share of spells lasting this long")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    if ax.get_ylim()[0] > 0.08:  # keep two labelled ticks in view
        ax.set_ylim(0.08, 1.1)
    ax.yaxis.set_minor_formatter("")
    side_legend(ax, lines)
