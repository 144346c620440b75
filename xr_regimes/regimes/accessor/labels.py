"""Calls that need only a result's labels."""

from __future__ import annotations

import xarray as xr

from xr_regimes.regimes.accessor.base import Wrapper


class LabelMethods(Wrapper):
    def jaccard(self, other: xr.Dataset | xr.DataArray) -> xr.DataArray:
        """Jaccard index of each regime with each regime of another labelling.

        The index is the number of snapshots in both regimes over the number in either, counted on
        the times that the records share. The label -1 is in no regime, and two empty regimes get 0.

        Parameters
        ----------
        other
            A result or its labels.

        Returns
        -------
        xarray.DataArray
            On ``(regime, other_regime)``.

        Examples
        --------
        >>> import xarray as xr
        >>> first = xr.DataArray([0, 0, 1, 1], dims="time")
        >>> first.regimes.jaccard(xr.DataArray([1, 1, 0, -1], dims="time")).values
        array([[0. , 1. ],
               [0.5, 0. ]])
        """
        from xr_regimes.regimes.agreement import jaccard

        return jaccard(self._obj, other)

    def agreement(
        self, other: xr.Dataset | xr.DataArray, *, null: str = "shift", n: int = 999, seed: int = 0
    ) -> xr.Dataset:
        """Test whether two labellings overlap more than unrelated ones would.

        Two methods can agree on data that have no regimes; for that question see ``noise_test``.

        Parameters
        ----------
        other
            A result or its labels.
        null
            How unrelated labels are made. ``"shift"`` moves ``other`` around in time, which keeps
            its spells. ``"shuffle"`` keeps only its regimes' sizes, as in the paper, and finds
            agreement far too often when regimes persist.
        n
            Number of shifts or shuffles. A record too short for so many shifts uses all it has.
        seed
            Seeds the choice of shifts, or the shuffles.

        Returns
        -------
        xarray.Dataset
            On ``(regime, other_regime)``: ``jaccard``, its mean ``baseline`` under the null, and
            each pair's own one-sided ``p_value``. Over the snapshots that both label: the adjusted
            Rand index ``ari`` and the normalized mutual information ``nmi``.

        Examples
        --------
        >>> import xr_regimes
        >>> truth = xr_regimes.synthetic.fields(365, k=3).truth
        >>> result = truth.regimes.agreement(truth)
        >>> result.ari.item(), bool(result.p_value[0, 0] < 0.01)
        (1.0, True)
        """
        from xr_regimes.regimes.agreement import agreement

        return agreement(self._obj, other, null, n, seed)

    def spells(self) -> xr.Dataset:
        """The unbroken runs of each regime, in time order.

        A spell ends at another label, at a gap in time and at the end of an ensemble member.

        Returns
        -------
        xarray.Dataset
            On ``spell``: ``label``; the times of the first and last snapshots, ``start`` and
            ``end``; ``length`` in steps; and ``censored``, true if the spell touches a gap, a -1 or
            an end of the record, so that it may have been longer. Members are a coordinate.

        Examples
        --------
        >>> import xarray as xr
        >>> spells = xr.DataArray([0, 0, 1, 1, 1, 0, -1], dims="time").regimes.spells()
        >>> spells.length.values.tolist(), spells.censored.values.tolist()
        ([2, 3, 1], [True, False, True])
        """
        from xr_regimes.regimes.dynamics import spells

        return spells(self._obj)

    def transitions(self, lag: int = 1, *, seed: int = 0) -> xr.Dataset:
        """How often each regime is followed by each, and which routes are preferred.

        Pairs never span a gap in time or two members, and pairs with a -1 are not counted.

        Parameters
        ----------
        lag
            Steps between the two snapshots of a pair.
        seed
            Seeds the 999 permutations of the spells.

        Returns
        -------
        xarray.Dataset
            On ``(regime, next_regime)``: ``counts``; ``probability``, whose rows sum to 1, or are
            NaN for a regime that starts no pair; the count ``expected`` if spells came in random
            order; and the one-sided ``p_value`` of so high a count. Persistence is part of that
            null, so at lag 1 the diagonal's p-values are 1.

        Examples
        --------
        >>> import xarray as xr
        >>> cycle = xr.DataArray([0, 0, 1, 1, 2, 2] * 20, dims="time").regimes.transitions()
        >>> cycle.probability[0].values.tolist(), (cycle.p_value[0] < 0.05).values.tolist()
        ([0.5, 0.5, 0.0], [False, True, False])
        """
        from xr_regimes.regimes.dynamics import transitions

        return transitions(self._obj, lag, seed)

    def occurrence(self, by: str = "month") -> xr.DataArray:
        """Each regime's share of the labelled snapshots, by month, season or year.

        Parameters
        ----------
        by
            ``"month"``, ``"season"`` (DJF, MAM, JJA, SON) or ``"year"``. In a record of winters,
            each winter counts whole, under the year of its January.

        Returns
        -------
        xarray.DataArray
            ``frequency`` on ``(by, regime)``, for the periods that have a labelled snapshot.

        Examples
        --------
        >>> import xr_regimes
        >>> winters = xr_regimes.synthetic.fields(730).truth.regimes.season("DJF")
        >>> winters.regimes.occurrence("year").year.values.tolist()
        [1987, 1988, 1989]
        """
        from xr_regimes.regimes.dynamics import occurrence

        return occurrence(self._obj, by)

    def composite(
        self, data: xr.Dataset | xr.DataArray, *, lag: int = 0, alpha: float = 0.05
    ) -> xr.Dataset:
        """The mean of ``data`` in each regime, and where it departs from the mean of all regimes.

        The test allows for autocorrelation by shifting the labels in time. It means nothing for
        the field that was clustered, whose regimes differ by construction. Take ``anomalies``
        first: an annual cycle counts as noise, and hides departures.

        Parameters
        ----------
        data
            Fields on any grid, or plain series, at the labels' times or some of them. Dask-backed
            data may be larger than memory.
        lag
            Take the data this many of their own steps after the label; before, if negative. A lag
            never spans a gap in time.
        alpha
            The false discovery rate, over all regimes, cells and variables together.

        Returns
        -------
        xarray.Dataset
            ``composite``, two-sided ``p_value`` and ``significant`` on ``(regime, *space)``.
            Several variables are laid out as their centroids would be.

        Examples
        --------
        >>> import xr_regimes
        >>> ds = xr_regimes.synthetic.fields(730)
        >>> result = ds.truth.regimes.composite(ds.uo)
        >>> result.composite.dims, bool(result.significant.any())
        (('regime', 'lat', 'lon'), True)
        """
        from xr_regimes.regimes.composite import composite

        return composite(self._obj, data, lag, alpha)
