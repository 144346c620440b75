"""Calls that find regimes."""

from __future__ import annotations

from xr_regimes.regimes.accessor.base import Wrapper


class FitMethods(Wrapper):
    pass
