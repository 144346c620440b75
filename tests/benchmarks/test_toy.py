import pytest

from tests.benchmarks.__main__ import NAMES, run

PEERS = {"dask_ml", "k_means_constrained", "xpysom"}


@pytest.mark.parametrize("name", NAMES)
def test_benchmark_reports_at_toy_size(name, capsys):
    try:
        run(name, toy=True)
    except ModuleNotFoundError as error:
        if error.name not in PEERS:
            raise
        pytest.skip(f"needs {error.name}, from the peers extra")
    printed = capsys.readouterr().out
    assert "## " in printed
    assert len(printed.strip().splitlines()) > 1
