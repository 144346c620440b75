"""Where the real files are."""

import os
from pathlib import Path

import pytest


def real_path(name):
    """The path of a real file under ``XR_REGIMES_DATA_DIR``; skips the test if it is absent."""
    root = os.environ.get("XR_REGIMES_DATA_DIR")
    if not root or not (Path(root) / name).exists():
        pytest.skip(f"needs the real file {name} under XR_REGIMES_DATA_DIR")
    return Path(root) / name
