"""Argument checks and warnings, worded once."""

from __future__ import annotations

import importlib
import inspect
import math
import numbers
import warnings
from collections.abc import Collection
from types import ModuleType
from typing import Any


def check_count(name: str, value: Any, *, least: int = 1) -> int:
    """``value`` as an int, if it is a whole number of at least ``least``."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_number(
    name: str, value: Any, *, above: float = -math.inf, below: float = math.inf
) -> float:
    """``value`` as a float, if it lies strictly between the bounds."""
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_real or not above < float(value) < below:
        bounds = [f" above {above:g}"] * (above > -math.inf)
        bounds += [f" below {below:g}"] * (below < math.inf)
        raise ValueError(f"{name} must be a finite number{' and'.join(bounds)}, not {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """``value``, if it is one of ``choices``."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def require(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This call needs {module}. From the xr_regimes checkout, "
            f'run: python -m pip install ".[{extra}]"'
        ) from error


def warn(message: str) -> None:
    """Issue a UserWarning that points at the caller's own line, however deep we are."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("xr_regimes."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
