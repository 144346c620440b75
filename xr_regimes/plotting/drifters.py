"""``.drifters.plot``: which figure goes with which result."""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from xr_regimes.drifters.observations import observe
from xr_regimes.plotting import drifter_maps
from xr_regimes.plotting.colors import PALETTE
from xr_regimes.plotting.options import MapOptions
from xr_regimes.plotting.panels import Size, figure_of, one_panel
from xr_regimes.plotting.text import units_text

_MOST_ELLIPSES = 1000
_COMPONENTS = {"kxx": ("zonal", PALETTE[0], "-"), "kyy": ("meridional", PALETTE[5], "--")}


class DrifterPlots:
    """Figures of trajectories and their statistics. Call it for the natural one, or choose by name.

    Every method returns the matplotlib figure, and takes ``figsize``, or ``ax`` to draw in. Maps
    also take ``projection``, from cartopy, and ``coastlines=True``, which cartopy downloads on
    first use. Other keywords style the lines, dots or arrows.

    Examples
    --------
    >>> import xr_regimes
    >>> groups = xr_regimes.synthetic.drifters(n=10, days=25).drifters.cluster(m=100)
    >>> groups.drifters.plot().axes[0].get_title()
    '1,000 observations in 10 clusters'
    """

    def __init__(self, dataset: xr.Dataset) -> None:
        self._obj = dataset

    def __call__(self, **keywords: Any) -> Figure:
        """Draw the figure that suits this Dataset, passing on the keywords."""
        return getattr(self, _natural_figure(self._obj))(**keywords)

    def tracks(self, **keywords: Any) -> Figure:
        """The trajectories, in any layout, broken at their gaps."""
        return figure_of(drifter_maps.draw_tracks(observe(self._obj), MapOptions.of(keywords)))

    def clusters(self, **keywords: Any) -> Figure:
        """The members and centre of each cluster or bin. Colours only tell neighbours apart."""
        self._need("clusters", "cluster() or bin()", "labels", "center_lon")
        return figure_of(drifter_maps.draw_groups(self._obj, MapOptions.of(keywords)))

    def mean_flow(self, *, ellipses: bool | None = None, **keywords: Any) -> Figure:
        """Arrows of the mean flow, with a key; for a gridded flow, over its speed.

        Parameters
        ----------
        ellipses
            Draw each group's variance ellipse, on a scale of its own. By default, for up to 1,000
            groups.
        **keywords
            ``scale`` is the speed, in m/s, of an arrow as long as the map is wide. Give it to
            compare panels.
        """
        flow, options = self._per_group("mean_flow"), MapOptions.of(keywords)
        self._need("mean_flow", "mean_flow()", "u", "v")
        if "cluster" in flow.dims:
            ellipses = flow.sizes["cluster"] <= _MOST_ELLIPSES if ellipses is None else ellipses
            return figure_of(drifter_maps.draw_mean_flow(flow, ellipses, options))
        speed = flow["u"].copy(data=np.hypot(flow["u"].values, flow["v"].values))
        speed.attrs["long_name"] = "speed of the mean flow"
        return figure_of(drifter_maps.draw_field(speed, options, (flow["u"], flow["v"])))

    def map(self, var: str | None = None, **keywords: Any) -> Figure:
        """Any variable with one value for each group or grid cell, in colour.

        Parameters
        ----------
        var
            Such as ``"eke"``, ``"kappa_minor"`` or ``"counts"``. By default ``kappa``, if there is
            one.
        **keywords
            ``cmap``, ``vmin``, ``vmax``, ``robust`` (here True by default), ``levels``, ``norm``,
            ``add_colorbar`` and ``cbar_kwargs``, as in xarray.
        """
        obj = self._per_group("map")
        dims = {*obj["lon"].dims, *obj["lat"].dims} if "cluster" in obj.dims else set(obj.dims)
        names = [
            str(name)
            for name in (*obj.data_vars, "counts", "radius")
            if name in obj.variables and set(obj[name].dims) == dims
        ]
        var = var or next((name for name in ("kappa", *names) if name in names), None)
        if var not in names:
            raise ValueError(f"var must be one of {names}, not {var!r}. Of a tensor, select a lag.")
        return figure_of(drifter_maps.draw_field(obj[var].astype(float), MapOptions.of(keywords)))

    def lag(self, *, ax: Axes | None = None, figsize: Size | None = None) -> Figure:
        """Diffusivity against lag: the median and quartiles of the groups, and the plateau.

        For one group's curves, select it first with ``sel(cluster=...)``.
        """
        self._need("lag", "diffusivity()", "kxx", "kyy", "lag")
        result, ax = self._per_group("lag"), one_panel(ax, figsize)
        lag, count = result["lag"].values, result.sizes["cluster"]
        for name, (label, color, dashes) in _COMPONENTS.items():
            curves = result[name].transpose("cluster", "lag").to_pandas()
            low, middle, high = curves.quantile([0.25, 0.5, 0.75]).to_numpy()
            ax.plot(lag, middle, dashes, color=color, label=label)
            ax.fill_between(lag, low, high, color=color, alpha=0.15, linewidth=0)
        if "plateau_start_days" in result.attrs:
            ends = result.attrs["plateau_start_days"], result.attrs["plateau_end_days"]
            ax.axvspan(*ends, color="0.92", zorder=0, label="plateau")
        ax.axhline(0, color="k", linewidth=0.6)
        ax.set(xlim=(lag[0], lag[-1]), xlabel="Lag [days]")
        ax.set_ylabel(f"Diffusivity [{units_text(result['kxx'])}]")
        one = f"Group {result['cluster'].values[0]}"
        ax.set_title(
            f"Median and quartiles of {count:,} groups" if count > 1 else one, size="medium"
        )
        ax.legend(fontsize="small", framealpha=1)
        return figure_of(ax)

    def ztest(self, **keywords: Any) -> Figure:
        """The groups that passed and failed ``ztest``."""
        self._need("ztest", "ztest()", "passed", "p_value", "cluster")
        return figure_of(drifter_maps.draw_ztest(self._per_group("ztest"), MapOptions.of(keywords)))

    def _need(self, figure: str, made_by: str, *names: str) -> None:
        if missing := [name for name in names if name not in self._obj.variables]:
            raise ValueError(
                f"plot.{figure} draws the result of .drifters.{made_by}, and this Dataset has no "
                f"{missing[0]!r}. Call that first."
            )

    def _per_group(self, figure: str) -> xr.Dataset:
        """The values on the groups, which keep their dimension even if one was selected."""
        obj = self._obj
        if obj.attrs.get("method") == "to_grid":
            return obj
        if "center_lon" in obj.variables and figure != "mean_flow":
            obj = obj.drop_dims("obs").rename(center_lon="lon", center_lat="lat")
        self._need(figure, "mean_flow() or diffusivity()", "cluster")
        if "obs" in obj.dims:
            raise ValueError(f"plot.{figure} draws statistics. Call .drifters.{figure}() first.")
        if "cluster" in obj.dims:
            return obj
        scalars = [name for name in obj.coords if not obj[name].ndim and name != "cluster"]
        return obj.reset_coords(scalars).expand_dims("cluster").set_coords(scalars)


def _natural_figure(obj: xr.Dataset) -> str:
    """The name of the method that draws this Dataset."""
    if obj.attrs.get("method") == "to_grid":
        return "mean_flow" if "u" in obj and "v" in obj else "map"
    if "cluster" not in obj.coords:
        return "tracks"
    if "kxx" in obj and "cluster" not in obj.dims:
        return "lag"
    by_variable = {"labels": "clusters", "passed": "ztest", "u": "mean_flow"}
    return next((figure for name, figure in by_variable.items() if name in obj), "map")
