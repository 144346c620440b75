"""The cost of importing, and of each method's first call: after installing, and later."""

import os
import subprocess
import sys
import tempfile

from tests.benchmarks.harness import heading, report

SCRIPT = """
import time, numpy as np, xarray as xr
start = time.perf_counter()
import xr_regimes
imported = time.perf_counter() - start
values = np.random.default_rng(0).normal(size=(400, 20, 20)).astype("f4")
field = xr.DataArray(values, {{"time": xr.date_range("2000", periods=400)}}, ["time", "y", "x"])
times = []
for _ in range(2):
    start = time.perf_counter()
    {call}
    times.append(time.perf_counter() - start)
print(imported, times[0] - times[1])
"""
CALLS = [
    "field.regimes.kmeans()",
    "field.regimes.som()",
    "field.regimes.infomap()",
    "field.regimes.kmeans().regimes.silhouette(field)",
    "field.regimes.anomalies().regimes.kmeans().regimes.predict(field)",
]


def in_new_process(call, environment):
    command = [sys.executable, "-c", SCRIPT.format(call=call)]
    printed = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    return [float(word) for word in printed.split()]


def run(toy):
    heading("First call in a new process, less the second call")
    for call in CALLS[:1] if toy else CALLS:
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | ({} if toy else {"NUMBA_CACHE_DIR": cache})
            (_, compiling), (imported, later) = (in_new_process(call, environment) for _ in "12")
        note = (
            f"(under 1 s); after installing {compiling:.1f} s (under 10 s); import {imported:.3f} s"
        )
        report(call.removeprefix("field.regimes.").replace(".regimes", ""), later, note=note)
