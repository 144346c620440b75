"""What the accessor's groups of methods share."""

from __future__ import annotations

import xarray as xr


class Wrapper:
    """Holds the wrapped object and nothing else: xarray caches accessors, so state goes stale."""

    def __init__(self, obj: xr.Dataset | xr.DataArray) -> None:
        self._obj = obj
