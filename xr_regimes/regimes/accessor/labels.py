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
