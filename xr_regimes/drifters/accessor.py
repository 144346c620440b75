"""``Dataset.drifters``."""

from __future__ import annotations

import xarray as xr


@xr.register_dataset_accessor("drifters")
class DriftersAccessor:
    """Mean currents and eddy diffusivity from drifter trajectories."""

    def __init__(self, dataset: xr.Dataset) -> None:
        self._obj = dataset
