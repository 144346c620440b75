"""Data with a known answer, made offline."""

from xr_regimes.drifters.stochastic import currents, drifters
from xr_regimes.regimes.planted import fields

__all__ = ["currents", "drifters", "fields"]
