"""Calls that prepare fields for a fit."""

from __future__ import annotations

from xr_regimes.regimes.accessor.base import Wrapper


class FieldMethods(Wrapper):
    pass
