import csv
import functools
import hashlib
import http.server
import os
import threading

import numpy as np
import pytest
import xarray as xr

from tests import sample_urls
from tests.data import real_path
from xr_regimes import datasets

FILE = "gridded/hadisst_5x5_monthly.nc"


class Handler(http.server.SimpleHTTPRequestHandler):
    def copyfile(self, source, target):
        self.server.requests.append(self.path)
        content = source.read()
        if self.server.breaks:  # hang up short of the promised length
            self.server.breaks -= 1
            content = content[: len(content) // 2]
        target.write(content)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A loopback mirror with a stand-in for "pacific_sst", and an empty cache."""
    source = tmp_path / "mirror" / FILE
    source.parent.mkdir(parents=True)
    coords = {"time": xr.date_range("2000-01-01", periods=2), "lat": [0, 5], "lon": [0, 5, 10]}
    xr.DataArray(np.arange(12.0).reshape(2, 2, 3), coords, name="sst").to_netcdf(source)
    digest = hashlib.sha256(source.read_bytes()).hexdigest()
    handler = functools.partial(Handler, directory=tmp_path / "mirror")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.requests, server.breaks = [], 0
        server.source, server.cache = source, tmp_path / "cache"
        monkeypatch.setattr(datasets, "_hashes", lambda: {FILE: digest})
        monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
        monkeypatch.setenv("XR_REGIMES_DATA_DIR", str(server.cache))
        monkeypatch.setenv("XR_REGIMES_DATA_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def go_offline(server):
    server.shutdown()
    server.server_close()


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_downloads_once(server):
    first = datasets.load("pacific_sst")
    assert first.sst.values.ravel().tolist() == list(range(12))
    xr.testing.assert_identical(datasets.load("pacific_sst"), first)
    assert server.requests == [f"/{FILE}"]
    assert list(files_in(server.cache)) == [server.cache / FILE]


def test_a_warm_cache_is_only_read(server):
    datasets.load("pacific_sst")
    go_offline(server)
    folders = [server.cache, server.cache / "gridded"]
    before = files_in(server.cache), [folder.stat().st_mtime_ns for folder in folders]
    for folder in folders:
        folder.chmod(0o555)
    assert datasets.load("pacific_sst").sst.max() == 11
    assert (files_in(server.cache), [folder.stat().st_mtime_ns for folder in folders]) == before


def test_a_damaged_cached_file_is_replaced_or_reported(server):
    datasets.load("pacific_sst")
    (server.cache / FILE).write_bytes(b"damaged")
    assert datasets.load("pacific_sst").sst.max() == 11
    (server.cache / FILE).write_bytes(b"damaged")
    go_offline(server)
    with pytest.raises(OSError, match="is damaged in the cache"):
        datasets.load("pacific_sst")


def test_a_download_with_another_hash_is_not_kept(server):
    server.source.write_bytes(b"something else")
    with pytest.raises(OSError, match="SHA256 hash"):
        datasets.load("pacific_sst")
    assert not files_in(server.cache)


def test_a_broken_transfer_is_tried_again(server):
    server.breaks = 1
    assert datasets.load("pacific_sst").sst.max() == 11
    assert len(server.requests) == 2


def test_transfers_that_keep_breaking_leave_nothing(server):
    server.breaks = 100
    with pytest.raises(OSError, match="is not in the cache"):
        datasets.load("pacific_sst")
    assert not files_in(server.cache)


def test_offline_error_names_the_file_the_cache_and_synthetic(server):
    go_offline(server)
    with pytest.raises(OSError) as error:
        datasets.load("pacific_sst")
    assert all(word in str(error.value) for word in (FILE, str(server.cache), "synthetic"))


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match=r"'pacific_sst'.*'nordic_drifters', not 'sst'"):
        datasets.load("sst")


def test_the_url_check_ignores_the_cache_and_reports_a_lost_file(server, capsys):
    datasets.load("pacific_sst")
    assert sample_urls.main(["pacific_sst"]) == 0
    assert len(server.requests) == 2
    server.source.unlink()
    assert sample_urls.main(["pacific_sst"]) == 1
    report = capsys.readouterr().out
    assert "ok      pacific_sst" in report and "FAILED  pacific_sst" in report and "404" in report
    assert os.environ["XR_REGIMES_DATA_DIR"] == str(server.cache)


def test_urls_are_those_of_the_manifest(monkeypatch):
    monkeypatch.delenv("XR_REGIMES_DATA_URL", raising=False)
    with real_path("MANIFEST.tsv").open() as table:
        urls = {row["file"]: row["url"] for row in csv.DictReader(table, delimiter="\t")}
    checked = 0
    for cache in map(datasets._cache, datasets.available()):
        for file in cache.registry:
            folder, _, name = file.rpartition("/")
            assert cache.get_url(file) == (urls.get(file) or urls[folder].replace("<file>", name))
            checked += 1
    assert checked == len(datasets._hashes()) == 3 + 365 + 17


@pytest.fixture
def load_real(monkeypatch):
    """Loads from the warm cache. A damaged file could only be asked of a closed local port."""
    monkeypatch.setenv("XR_REGIMES_DATA_URL", "http://127.0.0.1:9/")
    monkeypatch.setenv("no_proxy", "*")

    def load(name):
        for file in datasets._cache(name).registry:
            real_path(file)
        return datasets.load(name)

    return load


@pytest.mark.parametrize("name", datasets.available())
def test_samples_are_tidy(name, load_real, tmp_path):
    sample = load_real(name)
    assert all(sample.attrs[key] for key in ("title", "source", "credit", "license"))
    assert sample.time.dtype.kind == "M"
    assert all(v.attrs["units"] for v in sample.variables.values() if v.dtype.kind == "f")
    sample.to_netcdf(tmp_path / "sample.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "sample.nc"), sample)


def test_currents_carry_the_dates_of_their_files(load_real):
    currents = load_real("agulhas_currents")
    assert (currents.time.values == xr.date_range("2002-01-01", "2002-12-31")).all()
    (path,) = real_path("gridded/globcurrent_agulhas_2002").glob("20020704*")
    day = xr.load_dataset(path).northward_eulerian_current_velocity
    np.testing.assert_array_equal(currents.v.sel(time="2002-07-04"), day[0])


def test_drifters_count_east_and_hold_no_fills(load_real):
    drifters = load_real("nordic_drifters")
    assert drifters.rowsize.sum() == drifters.sizes["obs"]
    assert drifters.ve.isnull().any() and drifters.temp.isnull().any()
    assert max(abs(drifters.ve).max(), abs(drifters.vn).max()) < 3 and drifters.temp.max() < 40
    steps, ve = np.diff(drifters.lon), drifters.ve.values[1:]
    along = (np.diff(drifters.time) == np.timedelta64(6, "h")) & np.isfinite(ve)
    assert np.corrcoef(steps[along], ve[along])[0, 1] > 0.9
