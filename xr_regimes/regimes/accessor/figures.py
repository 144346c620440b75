"""Calls that draw."""

from __future__ import annotations

from xr_regimes.regimes.accessor.base import Wrapper


class FigureMethods(Wrapper):
    pass
