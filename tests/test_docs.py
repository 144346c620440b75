"""The README's and the manual's examples run, offline, and print what the pages say."""

import copy
import os
import re
import socket

import dask
import distributed  # noqa: F401  (adds its defaults now, so that restoring the settings keeps them)
import matplotlib.pyplot as plt
import pooch
import pytest

from tests.pages import ROOT, blocks, pages

NUMBER = re.compile(r"(?<![\w.-])-?\d+\.?\d*(?![\w-])")


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    """An empty folder, no network, and no settings left behind."""

    def no_download(url, file, *args, **kwargs):
        pytest.skip(f"needs the sample file {file.name}: set XR_REGIMES_DATA_DIR to a warm cache")

    def only_loopback(host, *args, resolve=socket.getaddrinfo, **kwargs):
        if host not in (None, "", "localhost", "127.0.0.1", "::1", socket.gethostname()):
            pytest.fail(f"the page reaches for {host}; mark its block <!-- not run: reason -->")
        return resolve(host, *args, **kwargs)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pooch.core, "stream_download", no_download)
    monkeypatch.setattr(pooch.core, "make_local_storage", lambda *args: None)
    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("no_proxy", "*")
    settings = copy.deepcopy(dask.config.config)
    yield
    dask.config.config.clear()
    dask.config.config.update(settings)
    plt.close("all")


def assert_reads_alike(printed, stated):
    """The same words, and numbers within 5% or one unit of a stated decimal's last digit."""
    assert NUMBER.sub("#", printed).split() == NUMBER.sub("#", stated).split()
    for found, expected in zip(NUMBER.findall(printed), NUMBER.findall(stated), strict=True):
        decimals = len(expected.partition(".")[2])
        slack = 1.01 * 10.0**-decimals if decimals else 0
        assert float(found) == pytest.approx(float(expected), rel=0.05, abs=slack), printed


def run(page):
    namespace, data = {"__name__": "__main__"}, os.environ.get("XR_REGIMES_DATA_DIR")
    for block in blocks(page):
        if not data and "XR_REGIMES_DATA_DIR" in block.code:
            pytest.skip("needs real files under XR_REGIMES_DATA_DIR")
        try:
            printed = block.run(namespace)
        except FileNotFoundError as error:
            if data and data in str(error):
                pytest.skip(f"needs a real file: {error}")
            raise
        if block.output is not None:
            assert_reads_alike(printed, block.output)
        assert block.image is None or block.image.exists()
        plt.close("all")


@pytest.mark.parametrize("page", pages(), ids=lambda page: str(page.relative_to(ROOT)))
def test_page_runs(page, sandbox):
    run(page)


def test_every_tutorial_is_run():
    assert len([page for page in pages() if page.parent.name == "tutorials"]) == 5


def test_blocks_share_names_and_marked_ones_are_left_out(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nx = 2\n```\n\n<!-- not run: it fails -->\n```python\n1 / 0\n```\n\n"
        "- In a list:\n\n  ```python\n  x += 1\n  ```\n\n"
        "```python\nprint(x)\n```\n\n<!-- output -->\n```text\n3\n```\n"
    )
    assert [block.line for block in blocks(page)] == [2, 13, 17]
    run(page)
    page.write_text(page.read_text().replace("x = 2", "x = 3"))
    with pytest.raises(AssertionError):
        run(page)


def test_a_page_without_its_sample_data_is_skipped(tmp_path, monkeypatch, sandbox):
    monkeypatch.setenv("XR_REGIMES_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("XR_REGIMES_DATA_URL", "http://127.0.0.1:9/")
    with pytest.raises(pytest.skip.Exception, match="hadisst"):
        run(ROOT / "docs/tutorials/first-regimes.md")
