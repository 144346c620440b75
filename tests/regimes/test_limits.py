"""Past each limit, a refusal; in a process whose memory is capped at 4 GB."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9,) * 2)
import numpy as np, xarray as xr, xr_regimes

def record(n):
    return xr.DataArray(np.random.default_rng(0).normal(size=(n, 6)), dims=["time", "cell"])

long = record(250_000)
for call in (
    lambda: record(60_000).regimes.infomap(),
    lambda: long.regimes.infomap(neighbors=5),
    lambda: long.regimes.kmeans(2, n_init=1).regimes.silhouette(long),
    lambda: long.regimes.sweep(k=[2, 3]),
    lambda: long.regimes.som((60, 60)),
    lambda: long.regimes.kmeans(2000),
    lambda: long.regimes.som((50, 50)),
    lambda: long.regimes.kmeans(1000),
    lambda: xr.DataArray(np.broadcast_to(1.0, (10**5, 10**5)), dims=["time", "x"]).regimes.som(),
    lambda: record(8).pad(cell=(0, 400_000), constant_values=0).regimes.som((40, 40)),
):
    try:
        call()
    except (ValueError, MemoryError) as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_refusals():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True
    )
    expected = [
        ("neighbors=", "thr"),
        ("limit of 200,000", "every n-th"),
        ("limit is 200,000", "every n-th"),
        ("limit is 200,000", "every n-th"),
        ("limit of 2500 units",),
        ("limit of 1000 regimes",),
        *[("GB are free", "fewer regimes")] * 2,
        ("GB are free", "chunks={}"),
        ("GB are free", "fewer regimes"),
    ]
    for line, phrases in zip(done.stdout.splitlines(), expected, strict=True):
        assert all(phrase in line for phrase in phrases), line
