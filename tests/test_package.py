"""Imports, layers, threads, forks, progress and Ctrl-C."""

import multiprocessing
import runpy
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import xarray as xr

import xr_regimes
from tests.regimes.samples import red_noise

FIELD = red_noise(1200, (30, 40))


def run_python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout


def test_importing_loads_nothing_heavy():
    code = (
        "import sys, xarray; a = set(sys.modules); import xr_regimes; print(*set(sys.modules) - a)"
    )
    loaded = {name.split(".")[0] for name in run_python(code).split()}
    assert loaded - set(sys.stdlib_module_names) <= {"xr_regimes", "numpy"}


def test_the_layers_hold():
    package = Path(xr_regimes.__file__).parent
    for file in (package / "numerics").rglob("*.py"):
        imports = [
            line
            for line in file.read_text().splitlines()
            if line.lstrip().startswith(("import ", "from "))
        ]
        assert not [line for line in imports if "xarray" in line], file
        assert all("xr_regimes.numerics" in line for line in imports if "xr_regimes" in line), file
    with_gpl = [file.name for file in package.rglob("*.py") if "import infomap" in file.read_text()]
    assert with_gpl == ["modules.py"]


def labels_of(method):
    return getattr(FIELD.regimes, method)().labels


def study(method):
    anomalies = FIELD.regimes.anomalies()
    result = getattr(anomalies.regimes, method)()
    composite, routes = result.regimes.composite(FIELD), result.regimes.transitions()
    return result.assign(p_value=composite.p_value, routes=routes.p_value)


METHODS = ["kmeans", "som", "infomap"]


def test_calls_from_several_threads():
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(study, METHODS * 2))
    for labels, expected in zip(together, list(map(study, METHODS)) * 2, strict=True):
        xr.testing.assert_identical(labels, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_calls_from_a_forked_process():
    expected = list(map(study, METHODS))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        forked = pool.map_async(study, METHODS).get(timeout=120)
    for pair in zip(forked, expected, strict=True):
        xr.testing.assert_identical(*pair)


@pytest.mark.parametrize("method", METHODS)
def test_progress_is_shown_on_request(method, capsys):
    getattr(FIELD[:100].regimes, method)(progress=False)
    assert not capsys.readouterr().err
    getattr(FIELD[:100].regimes, method)(progress=True)
    assert "%|" in capsys.readouterr().err


@pytest.mark.parametrize(
    "call",
    [lambda: FIELD.regimes.kmeans(50, n_init=10**4), lambda: FIELD.regimes.som(epochs=10**6)],
    ids=["kmeans", "som"],
)
def test_ctrl_c_ends_long_work_and_its_threads(call, request):
    # A process started in the background inherits an ignored SIGINT.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    labels_of("kmeans"), labels_of("som")  # compiled first, so that the signal lands in a loop
    before = set(threading.enumerate())
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        call()
    timer.join()
    assert not [t for t in set(threading.enumerate()) - before if "ThreadPool" in t.name]


def test_the_readmes_command_finds_the_planted_regimes(capsys):
    runpy.run_module("xr_regimes", run_name="__main__")
    lines = capsys.readouterr().out.splitlines()[1:]
    assert [line.split()[0] for line in lines] == METHODS
    assert all(line.endswith("truth 1.00") for line in lines)
