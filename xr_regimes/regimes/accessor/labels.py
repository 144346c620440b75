"""Calls that need only a result's labels."""

from __future__ import annotations

from xr_regimes.regimes.accessor.base import Wrapper


class LabelMethods(Wrapper):
    pass
