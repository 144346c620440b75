"""The attrs that say how a result was made."""

from __future__ import annotations

import json
from typing import Any

import numpy as np

__version__ = "0.1.0"

# Raised, with a tested migration, whenever saved results change shape or meaning.
FORMAT_VERSION = 1


def provenance(method: str, **parameters: Any) -> dict[str, Any]:
    """Attrs for a result: strings and numbers only, so that netCDF and Zarr both keep them."""
    return {
        "method": method,
        "parameters": json.dumps(parameters, default=_plain),
        "xr_regimes_version": __version__,
        "xr_regimes_format": FORMAT_VERSION,
    }


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)
