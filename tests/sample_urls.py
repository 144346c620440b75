"""Check that the sample data can still be downloaded: ``python -m tests.sample_urls [NAME ...]``.

Every file is fetched into an empty cache, checked against its hash, and read.
"""

import os
import sys
import tempfile
from unittest import mock

from xr_regimes import datasets


def main(names):
    """Report on each sample, and return the exit status."""
    failures = 0
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, XR_REGIMES_DATA_DIR=cache),
    ):
        if mirror := os.environ.get("XR_REGIMES_DATA_URL"):
            print(f"Checking the mirror {mirror}, not the original URLs.")
        for name in names or datasets.available():
            try:
                print(f"ok      {name} {dict(datasets.load(name).sizes)}")
            except OSError as error:
                failures += 1
                print(f"FAILED  {name}: {error}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
