"""Data with a known answer, made offline."""

from xr_regimes.regimes.planted import fields

__all__ = ["fields"]
