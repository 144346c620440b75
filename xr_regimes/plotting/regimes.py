"""``.regimes.plot``: which figure goes with which result."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xr_regimes.plotting import diagnostics, timelines
from xr_regimes.plotting.layers import Fields, as_anomalies, fields_of, layers_of
from xr_regimes.plotting.matrices import draw_matrix
from xr_regimes.plotting.options import MapOptions
from xr_regimes.plotting.panels import Size, figure_of, one_panel
from xr_regimes.plotting.regime_maps import choose_panels, draw_maps
from xr_regimes.plotting.shares import frequencies, with_dims
from xr_regimes.regimes.axes import Labelled
from xr_regimes.regimes.labels import labels_of, regime_numbers
from xr_regimes.regimes.variables import as_dataset

Names = str | Iterable[str] | None

# A result is known by what it holds, since attrs are easily lost. The first match counts.
_FIGURE_BY_VARIABLE = {
    "centroids": "centroids",
    "composite": "composite",
    "labels": "timeline",
    "knee": "sweep",
    "null": "noise_test",
    "classifiability": "stability",
    "censored": "spells",
    "probability": "matrix",
    "jaccard": "matrix",
}
_FIGURE_BY_NAME: dict[Any, str] = {
    "labels": "timeline",
    "index": "indices",
    "silhouette": "silhouette",
}
_PERIODS = {"month", "season", "year"}


class RegimePlots:
    """Figures of a result. Call it for the natural one, or choose one by name.

    Every method returns the matplotlib figure, and takes ``figsize``, or ``ax``: axes to draw in,
    one for each panel.

    Examples
    --------
    >>> import xr_regimes
    >>> result = xr_regimes.synthetic.fields(100).regimes.kmeans(k=1, var="uo")
    >>> result.regimes.plot().axes[0].get_title()
    'Regime 0 (100%)'
    """

    def __init__(self, obj: Labelled) -> None:
        if "regime" in obj.coords and obj["regime"].dims in ((), ("regime",)):
            regime_numbers(obj)
        self._obj = obj

    def __call__(self, **keywords: Any) -> Figure:
        """Draw the figure that suits this result, passing on the keywords."""
        return getattr(self, _natural_figure(self._obj))(**keywords)

    def centroids(
        self, *, var: Names = None, anomaly: bool = False, most: int | None = None, **keywords: Any
    ) -> Figure:
        """A map of each regime, titled with its frequency, all on one colour scale.

        A SOM is laid out as its grid. A vector pair is drawn as arrows, and a field with levels at
        its first level: select another with ``sel``. A coordinate ``regime_name`` gives the titles.

        Parameters
        ----------
        var
            The variables to draw, of a fit to several.
        anomaly
            Subtract the record's mean field first.
        most
            Draw only this many regimes, the most frequent. By default all, or 10 of more than 30.
        **keywords
            ``ax``, ``figsize``, ``col_wrap``, ``cmap``, ``vmin``, ``vmax``, ``robust``, ``levels``,
            ``norm``, ``add_colorbar`` and ``cbar_kwargs``, as in xarray; ``projection``, from
            cartopy; and ``coastlines=True``, which cartopy downloads on first use. Others go to
            ``pcolormesh``.
        """
        return self._maps("centroids", "a fit", var, anomaly, most, keywords)

    def codebook(
        self, *, var: Names = None, anomaly: bool = False, most: int | None = None, **keywords: Any
    ) -> Figure:
        """A SOM's codebook vectors, drawn as :meth:`centroids` are."""
        return self._maps("codebook", "som", var, anomaly, most, keywords)

    def composite(self, *, var: Names = None, most: int | None = None, **keywords: Any) -> Figure:
        """A composite's maps, stippled where significant. Keywords are as for :meth:`centroids`."""
        return self._maps("composite", "composite", var, False, most, keywords)

    def timeline(self, *, ax: Axes | None = None, figsize: Size | None = None) -> Figure:
        """The labels as a calendar, a row for each year.

        An ensemble gets a row for each member, and a short or undated record a single strip.
        """
        return timelines.draw_timeline(labels_of(self._obj), ax, figsize)

    def occurrence(
        self, by: str = "month", *, ax: Axes | None = None, figsize: Size | None = None
    ) -> Figure:
        """Stacked bars of frequency. Of a fit or its labels, ``by`` month, season or year."""
        obj = self._obj
        frequency = obj if _natural_figure(obj) == "occurrence" else obj.regimes.occurrence(by)
        return timelines.draw_occurrence(frequency, ax, figsize)  # type: ignore[arg-type]

    def indices(self, *, ax: Any = None, figsize: Size | None = None) -> Figure:
        """The result of ``project``: a panel for each of the first ten regimes."""
        return timelines.draw_indices(self._of("indices", "project"), ax, figsize)

    def matrix(self, **keywords: Any) -> Figure:
        """The result of ``jaccard``, ``agreement`` or ``transitions``, with its numbers.

        A star marks a p-value of at most 0.05. Keywords for the axes and colours are as for
        :meth:`centroids`.
        """
        obj = self._of("matrix", "jaccard, agreement or transitions")
        if isinstance(obj, xr.DataArray):
            return draw_matrix(obj, MapOptions.of(keywords))
        scores = [name for name in ("ari", "nmi") if name in obj]
        return draw_matrix(
            obj["probability" if "probability" in obj else "jaccard"],
            MapOptions.of(keywords),
            p_value=obj.get("p_value"),
            weight=obj.get("counts"),
            notes=tuple(f"{name.upper()} {float(obj[name]):.2f}" for name in scores),
        )

    def spells(self, *, ax: Axes | None = None, figsize: Size | None = None) -> Figure:
        """The share of each regime's spells that reach each length; also of a fit or its labels."""
        obj = self._obj
        spells = obj if _natural_figure(obj) == "spells" else obj.regimes.spells()
        return _in_one_panel(diagnostics.draw_spells, ax, figsize, spells)

    def silhouette(
        self, labels: Labelled | None = None, *, ax: Axes | None = None, figsize: Size | None = None
    ) -> Figure:
        """The result of ``silhouette``, sorted; regime by regime if given the fit or its labels."""
        values = self._of("silhouette", "silhouette")
        labels = None if labels is None else labels_of(labels)
        return _in_one_panel(diagnostics.draw_silhouette, ax, figsize, values, labels)

    def sweep(self, *, ax: Axes | None = None, figsize: Size | None = None) -> Figure:
        """The silhouette curve of a sweep, with its knee and its highest point."""
        sweep = as_dataset(self._of("sweep", "sweep"))
        return _in_one_panel(diagnostics.draw_sweep, ax, figsize, sweep)

    def noise_test(self, *, ax: Axes | None = None, figsize: Size | None = None) -> Figure:
        """The data's statistic against the histogram of the surrogates'."""
        test = self._of("noise_test", "noise_test")
        return _in_one_panel(diagnostics.draw_noise_test, ax, figsize, test)

    def stability(self, *, ax: Axes | None = None, figsize: Size | None = None) -> Figure:
        """Each regime's Jaccard index under resampling."""
        stability = self._of("stability", "stability")
        return _in_one_panel(diagnostics.draw_stability, ax, figsize, stability)

    def _of(self, figure: str, made_by: str) -> Any:
        if (natural := _natural_figure(self._obj)) != figure:
            raise ValueError(
                f"plot.{figure} draws the result of {made_by}. For this one, call plot.{natural}."
            )
        return self._obj

    def _maps(
        self, kind: str, made_by: str, var: Names, anomaly: bool, most: int | None, keywords: dict
    ) -> Figure:
        obj = self._obj
        fields = fields_of(obj, kind)
        if not fields or "regime" not in obj.coords:
            raise ValueError(f"plot.{kind} draws the result of {made_by}, and this has no {kind}.")
        _check_unbroadcast(obj, fields)
        whole = obj if isinstance(obj, xr.Dataset) else xr.Dataset()
        settings = json.loads(whole.attrs.get("parameters", "{}"))
        if len(fields) == len(settings.get("var", ())) == 1 and kind in fields:
            fields = {name: fields[kind].rename(name) for name in settings["var"]}
        if anomaly:
            means = fields_of(whole, "mean_field")
            fields = as_anomalies(fields, _keyed_like(fields, means))
        marks = _keyed_like(fields, fields_of(whole, "significant"))
        layers = layers_of(fields, var, marks)
        shares = frequencies(whole) if {"labels", "frequency"} <= set(whole.data_vars) else None
        regimes = with_dims(next(iter(fields.values())), "regime")["regime"]
        panels = choose_panels(regimes, shares, most, settings.get("topology") == "hexagonal")
        if "regime_name" in regimes.coords:
            names = np.atleast_1d(regimes["regime_name"].values)
            panels = replace(panels, names=dict(zip(regimes.values.tolist(), names, strict=True)))
        if marks and "alpha" in settings:
            panels = replace(panels, note=_composite_note(panels.note, settings, marks))
        return draw_maps(layers, panels, MapOptions.of(keywords))


def _composite_note(note: str, settings: dict, marks: Fields) -> str:
    lag = settings["lag"]
    when = f"{abs(lag)} step{'s' * (abs(lag) > 1)} {'later' if lag > 0 else 'earlier'}"
    found = "Marks:" if any(mark.any() for mark in marks.values()) else "Nothing is"
    marked = f"{found} significant at a false discovery rate of {100 * settings['alpha']:g}%"
    return ". ".join(part for part in (note, when * bool(lag), marked) if part)


def _keyed_like(fields: Fields, others: Fields) -> Fields:
    return dict(zip(fields, others.values(), strict=True)) if others else {}


def _check_unbroadcast(obj: Labelled, fields: Fields) -> None:
    samples = obj["labels"].dims if isinstance(obj, xr.Dataset) and "labels" in obj else ()
    if any(dim in field.dims for field in fields.values() for dim in samples):
        raise ValueError(
            "The maps have gained a sample dimension, as result.where() causes. Subset a result "
            "with sel or isel instead."
        )


def _in_one_panel(draw: Callable, ax: Axes | None, figsize: Size | None, *data: Any) -> Figure:
    ax = one_panel(ax, figsize)
    draw(ax, *data)
    return figure_of(ax)


def _natural_figure(obj: Labelled) -> str:
    """The name of the method that draws this object."""
    if isinstance(obj, xr.Dataset):
        held = {str(name).rpartition("_")[2] for name in obj.data_vars}
        figures = [figure for name, figure in _FIGURE_BY_VARIABLE.items() if name in held]
        if figures:
            return figures[0]
    elif obj.name == "silhouette" and {"k", "grid", "thr"} & {*obj.dims}:
        return "sweep"
    elif obj.name in _FIGURE_BY_NAME:
        return _FIGURE_BY_NAME[obj.name]
    elif {"other_regime", "next_regime"} & {*obj.coords}:
        return "matrix"
    elif "regime" in obj.coords:
        return "occurrence" if obj.name == "frequency" and _PERIODS & {*obj.dims} else "centroids"
    elif obj.dtype.kind in "iu":
        return "timeline"
    raise ValueError(
        "regimes.plot draws results, and this is none. Fit first, as in "
        "ds.regimes.kmeans(k=4).regimes.plot(); for plain fields, use xarray's own .plot()."
    )
