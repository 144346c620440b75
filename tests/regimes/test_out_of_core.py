"""Dask-backed input, with the path for data larger than memory forced on small data."""

import os

import dask
import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

from tests.regimes.lazy import metered
from tests.regimes.samples import ari, as_field, planted, real, red_noise

CHUNKINGS = {
    "time": {"time": 70},
    "space": {"lat": 5, "lon": 7},
    "snapshots": {"time": 1},
    "uneven": {"time": (3, 200, 1, 96), "lat": (1, 11), "lon": (9, 5)},
}
FIELD = planted(300, k=4, shape=(12, 14), noise=1).where(lambda f: f.lon > -25) + 290
FIELD[17] = np.nan


@pytest.fixture
def out_of_memory():
    with dask.config.set({"xr_regimes.load_limit": 0}):
        yield


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(host="127.0.0.1", **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(params=["threads", "distributed"])
def scheduler(request, out_of_memory):
    chosen = request.getfixturevalue("client") if request.param == "distributed" else "threads"
    with dask.config.set(scheduler=chosen):
        yield


@pytest.mark.parametrize("chunks", CHUNKINGS.values(), ids=CHUNKINGS)
def test_fits_agree_with_those_in_memory(chunks, scheduler):
    lazy, expected = FIELD.chunk(chunks), FIELD.regimes.kmeans(4)
    result = lazy.regimes.kmeans(4)
    xr.testing.assert_allclose(result, expected, rtol=1e-5)
    xr.testing.assert_allclose(result.regimes.predict(lazy), expected.labels)
    if chunks == CHUNKINGS["snapshots"]:
        return  # the other calls see the same joined tiles as with chunks in time
    xr.testing.assert_allclose(
        result.regimes.silhouette(lazy), expected.regimes.silhouette(FIELD), atol=1e-5
    )
    som = lazy.regimes.som()
    assert ari(som.labels, FIELD.regimes.som().labels) > 0.99
    assert "EOFs" in som.attrs["approximation"]
    xr.testing.assert_allclose((lazy - 290).regimes.infomap(), (FIELD - 290).regimes.infomap())


def test_studies_agree_with_those_in_memory(scheduler):
    lazy, fit = FIELD.chunk(time=160, lat=6), FIELD.regimes.kmeans(4)
    xr.testing.assert_allclose(
        *(f.regimes.sweep(k=[3, 4, 5]).sel(k=[3, 4]) for f in (lazy, FIELD)), rtol=1e-4
    )
    ours, exact = (fit.regimes.noise_test(f, n=9) for f in (lazy, FIELD))
    assert ours.p_value == exact.p_value
    np.testing.assert_allclose(ours.statistic, exact.statistic, rtol=0.01)
    assert fit.regimes.stability(lazy, n=4).jaccard.min() > 0.95
    xr.testing.assert_allclose(*(fit.regimes.project(f) for f in (lazy, FIELD)))
    reduced = lazy.regimes.kmeans(4, n_eofs=3)
    np.testing.assert_allclose(reduced.inertia, FIELD.regimes.kmeans(4, n_eofs=3).inertia, 1e-3)


@pytest.mark.parametrize("chunks", [{"time": 1000}, {"lat": 7}], ids=["time", "space"])
def test_real_inertia(chunks):
    field = real("ostia_anomalies")
    with dask.config.set({"xr_regimes.load_limit": "16MB"}):
        lazy = field.chunk(chunks)
        assert lazy.regimes.kmeans(4).inertia <= 1.001 * field.regimes.kmeans(4).inertia
        assert lazy.regimes.som().inertia <= 1.001 * field.regimes.som().inertia


def test_members_and_variables_with_their_own_chunks(out_of_memory):
    members = xr.concat([FIELD, FIELD + 0.1], "member").transpose("time", "member", ...)[::-1]
    ds = xr.Dataset({"a": members, "b": members * 2, "c": members[..., :3].rename(lon="x")})
    lazy = ds.assign(a=ds.a.chunk(time=100), b=ds.b.chunk(lat=4))
    result = lazy.regimes.kmeans(4)
    xr.testing.assert_allclose(result, ds.regimes.kmeans(4), rtol=1e-5)
    xr.testing.assert_allclose(
        result.regimes.silhouette(lazy), result.regimes.silhouette(ds), atol=1e-5
    )


def test_a_given_codebook_starts_the_map(out_of_memory):
    init = FIELD.regimes.som().codebook[::-1].drop_vars(["row", "col"])
    ours, exact = (f.regimes.som(init=init, order="time") for f in (FIELD.chunk(time=99), FIELD))
    np.testing.assert_array_equal(ours.labels, exact.labels)


@pytest.mark.parametrize("method", ["kmeans", "som", "infomap"])
def test_data_that_fit_are_read_once(method):
    field = red_noise()
    lazy, meter = metered(field, {"time": 37, "lat": 2})
    xr.testing.assert_identical(getattr(lazy.regimes, method)(), getattr(field.regimes, method)())
    assert meter.passes == pytest.approx(1)


WIDE = planted(2000, k=4, shape=(30, 30), noise=1).astype(np.float32)
CALLS = {
    "kmeans": (7, lambda data, fit: data.regimes.kmeans(4)),
    "som": (8, lambda data, fit: data.regimes.som()),
    "noise_test": (5, lambda data, fit: fit.regimes.noise_test(data, n=2)),
    "stability": (4, lambda data, fit: fit.regimes.stability(data, n=2)),
    "predict": (1, lambda data, fit: fit.regimes.predict(data).compute()),
    "project": (1, lambda data, fit: fit.regimes.project(data).compute()),
}


@pytest.mark.parametrize("chunks", [{"time": 50}, {"lat": 3, "lon": 10}], ids=["time", "space"])
@pytest.mark.parametrize("name", CALLS)
def test_passes_and_memory(name, chunks, out_of_memory):
    (passes, call), (lazy, meter) = CALLS[name], metered(WIDE, chunks)
    with dask.config.set(num_workers=2):
        call(lazy, WIDE.regimes.kmeans(4, n_init=2))
    assert meter.passes == pytest.approx(passes)
    assert meter.peak < 0.4


def test_white_noise_does_not_cost_endless_passes():
    field = as_field(np.random.default_rng(0).standard_normal((20_000, 16, 16), np.float32))
    lazy, meter = metered(field, {"time": 5000})
    with dask.config.set({"xr_regimes.load_limit": "1MB"}):
        result = lazy.regimes.kmeans(4, n_init=2)
    assert meter.passes <= 16  # converging fully takes hundreds
    assert result.inertia <= 1.001 * field.regimes.kmeans(4, n_init=2).inertia
    astray = int((result.regimes.predict(field) != result.labels).sum())
    assert astray == pytest.approx(int(result.attrs["approximation"].split()[2]), abs=3)


@pytest.mark.parametrize(
    ("other_passes", "call"),
    [
        (2, lambda data, fit: fit.regimes.silhouette(data)),
        (5, lambda data, fit: data.regimes.infomap()),
        (5 + 2 * 2, lambda data, fit: data.regimes.sweep(k=[3, 4], n_init=2)),
    ],
    ids=["silhouette", "infomap", "sweep"],
)
@pytest.mark.filterwarnings("ignore:The silhouette never falls")
def test_pairs_are_visited_in_bounded_memory(other_passes, call):
    lazy, meter = metered(WIDE, {"time": 50})
    fit = WIDE.regimes.kmeans(4, n_init=2)
    with dask.config.set({"xr_regimes.load_limit": "2MB", "num_workers": 2}):
        call(lazy, fit)
    # Panels of 277 or 353 rows, each passing over the rows below it.
    assert other_passes + 3 < meter.passes < other_passes + 5
    assert meter.peak < 0.4


def test_predict_and_project_read_nothing_until_asked():
    lazy, meter = metered(FIELD, {"time": 50, "lat": 5})
    fit = FIELD.regimes.kmeans(4)
    assert fit.regimes.predict(lazy).chunks
    assert fit.regimes.project(lazy[:, ::-1]).chunks
    assert meter.passes == 0


def test_a_killed_worker_changes_nothing(client, out_of_memory, tmp_path):
    reads, tombstone = tmp_path / "reads", tmp_path / "killed"

    def read(block):
        with reads.open("a") as log:
            log.write(".")
        if reads.stat().st_size >= 20 and not tombstone.exists():
            tombstone.touch()
            os._exit(1)
        return block

    lazy = red_noise(400, (12, 14)).chunk(time=100, lat=6)
    fragile = lazy.copy(data=lazy.data.map_blocks(read, meta=lazy.data._meta))
    with dask.config.set(scheduler=client):
        expected = lazy.regimes.kmeans(4)
        xr.testing.assert_identical(fragile.regimes.kmeans(4), expected)
    assert tombstone.exists()


def test_passes_are_shown_as_progress(out_of_memory, capsys):
    FIELD.regimes.kmeans(4, progress=True)
    assert "Passes" not in capsys.readouterr().err
    FIELD.chunk(time=70).regimes.kmeans(4, progress=True)
    assert "Passes over the data" in capsys.readouterr().err
