"""Calls that need a whole result."""

from __future__ import annotations

from xr_regimes.regimes.accessor.base import Wrapper


class ResultMethods(Wrapper):
    pass
