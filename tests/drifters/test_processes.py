"""Threads, forks, and limits under a cap on memory."""

import multiprocessing
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import xarray as xr
from threadpoolctl import threadpool_limits

from xr_regimes import synthetic

PAST_THE_LIMITS = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30, 4 * 2**30))
import numpy as np, xarray as xr, xr_regimes

tracks = xr_regimes.synthetic.drifters(n=200, days=30)
groups = tracks.drifters.bin(20, 20)
huge = xr.Dataset(coords={"lon": np.linspace(0, 359, 10**5), "lat": np.linspace(-80, 80, 10**5)})
for call in (
    lambda: groups.drifters.diffusivity(max_lag="90000D"),
    lambda: tracks.drifters.bin(1e-4, 1e-4).drifters.diffusivity(max_lag="490D"),
    lambda: tracks.drifters.cluster(2, method="peel"),
    lambda: groups.drifters.to_grid(1e-3),
    lambda: groups.drifters.to_grid(1e-300),
    lambda: groups.drifters.to_grid(huge),
    lambda: xr_regimes.synthetic.drifters(n=10**7, days=3650),
    lambda: xr_regimes.synthetic.drifters(n=1, days=3650, time_scale="1s"),
):
    try:
        call()
    except ValueError as error:
        print(error)
"""


def analysis(tracks):
    groups = tracks.drifters.cluster(100, every="12h")
    peeled = tracks.isel(obs=slice(600)).drifters.cluster(
        200, method="peel", n_init=1, max_rounds=2
    )
    flow = groups.drifters.mean_flow()
    return [groups, peeled, flow, groups.drifters.diffusivity(), flow.drifters.to_grid(0.1)]


@pytest.fixture(scope="module")
def record():
    tracks = synthetic.drifters(n=300, days=30)
    return tracks, analysis(tracks)


def assert_same(results, expected):
    for result, other in zip(results, expected, strict=True):
        xr.testing.assert_identical(result, other)


def test_calls_from_several_threads_agree(record):
    tracks, expected = record
    with ThreadPoolExecutor(3) as pool:
        for results in pool.map(analysis, [tracks] * 3):
            assert_same(results, expected)


def test_the_number_of_threads_does_not_matter(record):
    tracks, expected = record
    with threadpool_limits(1):
        assert_same(analysis(tracks), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_agrees_with_its_parent(record):
    tracks, expected = record
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(analysis, [tracks]).get(timeout=60), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_requests_past_the_limits_are_refused_under_a_cap_of_4_gb():
    command = [sys.executable, "-c", PAST_THE_LIMITS]
    refusals = subprocess.check_output(command, text=True, timeout=60).splitlines()
    limits = [2_000, 40_000_000, 10**10, *[20_000_000] * 3, 50_000_000, 1_000_000]
    for refusal, limit in zip(refusals, limits, strict=True):
        assert re.search(rf"limit (is|of) {limit:,}[ .]", refusal)
