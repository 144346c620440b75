"""``Dataset.drifters``."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING

import xarray as xr

from xr_regimes.drifters.times import Duration

if TYPE_CHECKING:
    from xr_regimes.plotting.drifters import DrifterPlots


@xr.register_dataset_accessor("drifters")
class DriftersAccessor:
    """Mean currents and eddy diffusivity from drifter trajectories.

    `observations` puts tracks in one table, `cluster` or `bin` groups its rows, and `mean_flow`
    and `diffusivity` describe each group. Every result is a plain Dataset that can be saved,
    reopened and passed on.
    """

    def __init__(self, dataset: xr.Dataset) -> None:
        self._obj = dataset

    def observations(
        self,
        *,
        id: Hashable | None = None,
        time: Hashable | None = None,
        lon: Hashable | None = None,
        lat: Hashable | None = None,
        u: Hashable | None = None,
        v: Hashable | None = None,
        max_gap: Duration | None = None,
        window: Duration | None = None,
        drogued: bool = False,
    ) -> xr.Dataset:
        """The tracks as one flat table, ordered by drifter and time, with velocities in m/s.

        Reads ragged arrays (contiguous or indexed), drifter × observation arrays, single tracks
        and flat tables. The Dataset's own velocities are kept if their units are known or can be
        told from the positions. Otherwise they are centred differences on the sphere.

        Parameters
        ----------
        id, time, lon, lat, u, v
            Names of the variables, where their attrs and names do not identify them.
        max_gap
            No difference or lag crosses a longer gap, here or in later calls. By default, one
            day or four median steps, whichever is longer.
        window
            The least time that a difference spans. By default, neighbouring fixes in a regular
            record and 6 h in an irregular one. Giving it asks for differences even if the
            Dataset has velocities, unless ``u`` and ``v`` are named too.
        drogued
            Keep only the rows at which the drogue was attached.

        Returns
        -------
        xarray.Dataset
            On ``obs``: coordinates ``id``, ``time``, ``lon`` (-180 to 180) and ``lat``, and
            variables ``u``, ``v`` and whatever else was measured. The attrs ``n_missing``,
            ``n_repeated`` and ``n_undrogued`` count the rows that were dropped.

        Examples
        --------
        >>> import pandas as pd
        >>> times = ["2024-03-01 00:00", "2024-03-01 06:00", "2024-03-01 12:00"]
        >>> table = pd.DataFrame({"Time": times, "Lon": [179.95, 180, -179.95], "Lat": 0.0})
        >>> table.to_xarray().drifters.observations().u.values.round(2)
        array([0.26, 0.26, 0.26])
        """
        from xr_regimes.drifters.observations import observe

        names = {"id": id, "time": time, "lon": lon, "lat": lat, "u": u, "v": v}
        names = {option: name for option, name in names.items() if name is not None}
        return observe(self._obj, names, max_gap=max_gap, window=window, drogued=drogued).dataset

    def cluster(
        self,
        m: int,
        *,
        every: Duration | None = None,
        extra: Mapping[Hashable, float] | None = None,
        method: str = "balanced",
        seed: int = 0,
        progress: bool | None = None,
        tolerance: int = 5,
        n_init: int = 100,
        max_rounds: int = 400,
    ) -> xr.Dataset:
        """Gather neighbouring observations in clusters of about ``m`` members each.

        Clusters are small where data are dense and large where they are sparse, so that all
        their statistics are about equally accurate (Koszalka and LaCasce 2010).

        Parameters
        ----------
        m
            Members per cluster. ``n`` observations make ``round(n / m)`` clusters.
        every
            Cluster one observation per drifter per interval, such as ``"2D"``, so that members
            are nearly independent. The other rows get -1, and still serve lagged statistics.
        extra
            Further coordinates, each with the km that one of its units counts for, as in
            ``{"depth": 0.1}``. For ``"time"`` the unit is a day.
        method
            ``"balanced"`` gives sizes that differ by at most 1. ``"peel"`` is the paper's
            procedure of repeated k-means, which is far slower and misses some sizes.
        seed
            The same seed gives the same labels.
        progress
            Whether to show a progress bar. By default, only once the call proves slow.
        tolerance, n_init, max_rounds
            For ``"peel"``: how far a size may be from ``m``, the starts of each k-means, and the
            most rounds.

        Returns
        -------
        xarray.Dataset
            The `observations` with ``labels``, -1 where a row is in no cluster. On ``cluster``:
            ``center_lon``, ``center_lat``, ``counts`` and ``radius`` (rms, km).

        Examples
        --------
        >>> import xr_regimes
        >>> tracks = xr_regimes.synthetic.drifters(n=10, days=25)
        >>> sorted(tracks.drifters.cluster(m=300).counts.values.tolist())
        [333, 333, 334]
        """
        from xr_regimes.drifters.grouping import cluster

        peel = {"tolerance": tolerance, "n_init": n_init, "max_rounds": max_rounds}
        return cluster(
            self._obj,
            m,
            every=every,
            extra=extra,
            method=method,
            seed=seed,
            progress=progress,
            peel=peel,
        )

    def bin(
        self, dlon: float, dlat: float, *, every: Duration | None = None, min_count: int = 1
    ) -> xr.Dataset:
        """Gather observations in bins of longitude and latitude.

        Parameters
        ----------
        dlon, dlat
            Size in degrees. Edges lie at multiples of the size.
        every
            As in `cluster`.
        min_count
            Rows in bins that hold fewer get -1.

        Returns
        -------
        xarray.Dataset
            Like that of `cluster`, with a group for each occupied bin, from south-west to
            north-east. A group's centre is the mean position of its members.

        Examples
        --------
        >>> import xr_regimes
        >>> tracks = xr_regimes.synthetic.drifters(n=10, days=25)
        >>> int(tracks.drifters.bin(2.0, 1.0).counts.sum())
        1000
        """
        from xr_regimes.drifters.grouping import bin

        return bin(self._obj, dlon, dlat, every=every, min_count=min_count)

    def mean_flow(self, *, extra: Hashable | Iterable[Hashable] = ()) -> xr.Dataset:
        """The mean velocity of each group, its standard error and its variance ellipse.

        The squared error is the variance over ``n_independent - 1``, where ``n_independent`` is
        m² / Σρ(tᵢ - tⱼ), summed over pairs of members from one drifter, and ρ is the whole
        record's autocorrelation. It leaves out the bias from uneven deployment (Davis 1991).

        Parameters
        ----------
        extra
            Names of further variables to average, such as ``"sst"``.

        Returns
        -------
        xarray.Dataset
            On ``cluster``, with coordinates ``lon``, ``lat``, ``counts`` and ``radius``: ``u``,
            ``v``, ``u_error``, ``v_error``, ``n_independent``, ``eke``, ``ellipse_major`` and
            ``ellipse_minor`` (m/s), and ``ellipse_angle`` (degrees anticlockwise from east).

        Examples
        --------
        >>> import xr_regimes
        >>> groups = xr_regimes.synthetic.drifters(n=50, days=50).drifters.cluster(m=500)
        >>> round(float(groups.drifters.mean_flow().u_error.median()), 2)
        0.04
        """
        from xr_regimes.drifters.statistics import mean_flow

        return mean_flow(self._obj, extra)

    def diffusivity(
        self, *, max_lag: Duration = "10D", plateau: tuple[Duration, Duration] = ("6D", "10D")
    ) -> xr.Dataset:
        """The eddy diffusivity of each group, as a function of lag and where it levels off.

        This is the integral over lag of the covariance between a member's residual velocity and
        the residual earlier and later on its track, inside the group or not (Davis 1991).

        Parameters
        ----------
        max_lag
            The longest lag. Lags are 6 h apart, or closer if that would give fewer than 40, but
            never closer than the record's median step.
        plateau
            The range of lags to average, within ``max_lag``.

        Returns
        -------
        xarray.Dataset
            On ``(cluster, lag)``, with lag in days: ``kxx``, ``kxy``, ``kyy`` (m²/s) and
            ``n_pairs``. On ``cluster``: ``kappa`` (half the trace), ``kappa_error``,
            ``kappa_minor`` (the smaller eigenvalue: shear inflates it less, but it is biased low
            in small groups) and ``time_scale`` (days). NaN where no track lasts long enough,
            and in a group of one drifter, whose eddies cannot be told from the mean.

        Examples
        --------
        >>> import xr_regimes
        >>> tracks = xr_regimes.synthetic.drifters(n=200, days=100)
        >>> kappa = tracks.drifters.cluster(m=500).drifters.diffusivity().kappa
        >>> round(float(kappa.median()) / tracks.attrs["diffusivity"])
        1
        """
        from xr_regimes.drifters.statistics import diffusivity

        return diffusivity(self._obj, max_lag, plateau)

    def ztest(self, truth: xr.Dataset, *, alpha: float = 0.05) -> xr.Dataset:
        """Test each group's mean velocity against a gridded flow at the group's centre.

        Call it on the result of `mean_flow`. Both components are tested at once, by Hotelling's
        T² with ``n_independent`` observations.

        Parameters
        ----------
        truth
            Eastward and northward velocity on one-dimensional longitude and latitude.
        alpha
            The chance that a correct mean fails.

        Returns
        -------
        xarray.Dataset
            On ``cluster``: ``z_u`` and ``z_v`` (departures in standard errors), ``p_value`` and
            ``passed``. A group outside ``truth``, or with at most two independent members, has a
            ``p_value`` of NaN, has not passed, and does not count in ``pass_fraction``.

        Examples
        --------
        >>> from xr_regimes import synthetic
        >>> flow = synthetic.drifters().drifters.cluster(m=125).drifters.mean_flow()
        >>> bool(flow.drifters.ztest(synthetic.currents()).pass_fraction > 0.8)
        True
        """
        from xr_regimes.drifters.ztest import ztest

        return ztest(self._obj, truth, alpha)

    def to_grid(
        self, resolution: float | xr.Dataset | xr.DataArray, *, reach: float = 2.5
    ) -> xr.Dataset:
        """Interpolate the variables that have one value per group to a grid.

        Each cell is an inverse-distance mean of the six nearest centres. To map a variable that
        also lies on ``lag``, select one lag first.

        Parameters
        ----------
        resolution
            The size of a cell in degrees, or an object whose grid to use, curvilinear or not.
        reach
            Cells farther from every centre than this many times its ``radius`` are NaN.

        Returns
        -------
        xarray.Dataset
            Fields on ``(lat, lon)``. Across the dateline, longitudes run on past 180.

        Examples
        --------
        >>> import xr_regimes
        >>> groups = xr_regimes.synthetic.drifters(n=50, days=50).drifters.cluster(m=125)
        >>> groups.drifters.mean_flow().drifters.to_grid(0.5).u.dims
        ('lat', 'lon')
        """
        from xr_regimes.drifters.maps import to_grid

        return to_grid(self._obj, resolution, reach)

    @property
    def plot(self) -> DrifterPlots:
        """Figures: ``plot()`` draws the natural one for any result, ``plot.tracks()`` another.

        Needs the ``plot`` extra. :class:`~xr_regimes.plotting.drifters.DrifterPlots` lists them.

        Examples
        --------
        >>> import xr_regimes
        >>> type(xr_regimes.synthetic.drifters(n=3, days=5).drifters.plot()).__name__
        'Figure'
        """
        from xr_regimes.plotting.drifters import DrifterPlots

        return DrifterPlots(self._obj)
