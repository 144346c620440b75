"""Calls that prepare fields for a fit."""

from __future__ import annotations

from collections.abc import Hashable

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
