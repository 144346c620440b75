"""Calls that prepare fields for a fit."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import xarray as xr

from xr_regimes.regimes.accessor.base import Wrapper


class FieldMethods(Wrapper):
    def kinetic_energy(self, u: Hashable | None = None, v: Hashable | None = None) -> xr.DataArray:
        """Kinetic energy per unit mass, ``(u**2 + v**2) / 2``.

        Undeclared fill values become NaN, with a warning. Dask-backed input stays lazy.

        Parameters
        ----------
        u, v
            Names of the components, which must lie on one grid. By default they are found by
            ``standard_name`` or by their usual names, such as ``uo`` and ``vo``.

        Returns
        -------
        xarray.DataArray
            ``ke``, in the square of the components' units.

        Examples
        --------
        >>> import xr_regimes
        >>> ke = xr_regimes.synthetic.fields(30).regimes.kinetic_energy()
        >>> ke.name, ke.dims, ke.units
        ('ke', ('time', 'lat', 'lon'), 'm2 s-2')
        """
        from xr_regimes.regimes.energy import kinetic_energy

        return kinetic_energy(self._obj, u, v)

    def anomalies(
        self,
        *,
        harmonics: int = 3,
        detrend: bool = False,
        standardize: bool = False,
        reference: xr.Dataset | xr.DataArray | None = None,
    ) -> Any:
        """The data less their annual cycle.

        The cycle is a mean plus harmonics of the year, fitted to each cell by least squares over
        the values that it has. Any calendar and time step will do, and so will a record of one
        season a year. The members of an ensemble share one cycle. Dask-backed input stays lazy.

        Parameters
        ----------
        harmonics
            Pairs of sine and cosine. 0 removes only the mean; on monthly data, 6 removes the mean
            of each calendar month.
        detrend
            Also fit and remove a linear trend.
        standardize
            Divide by the standard deviation at that time of year, taken over about a month.
        reference
            The data that the cycle, trend and spread are fitted on, such as a base period or a
            training set. It must cover the same cells and seasons.

        Returns
        -------
        xarray.Dataset or xarray.DataArray
            Like the input. Bounds, flags and variables that do not vary in time are unchanged.

        Examples
        --------
        >>> import xr_regimes
        >>> sst = xr_regimes.synthetic.fields(730).thetao
        >>> anomalies = sst.regimes.anomalies(reference=sst.sel(time="1987"))
        >>> anomalies.long_name
        'sea water potential temperature anomaly'
        >>> bool(anomalies.std() < 1 < sst.std())
        True
        """
        from xr_regimes.regimes.anomalies import anomalies

        return anomalies(self._obj, harmonics, detrend, standardize, reference)

    def season(self, name: str) -> Any:
        """The snapshots of one season. Dask-backed input stays lazy.

        Parameters
        ----------
        name
            ``"winter"`` (21 December to 20 March), ``"spring"``, ``"summer"`` or ``"autumn"``, all
            of the northern hemisphere; or the initials of consecutive months, such as ``"DJF"``.
            A monthly value belongs to the season that has most of its days.

        Returns
        -------
        xarray.Dataset or xarray.DataArray
            The input at those times.

        Examples
        --------
        >>> import xr_regimes
        >>> year = xr_regimes.synthetic.fields(365)
        >>> [year.regimes.season(name).sizes["time"] for name in ("summer", "NDJFM")]
        [92, 151]
        """
        from xr_regimes.regimes.seasons import season

        return season(self._obj, name)
