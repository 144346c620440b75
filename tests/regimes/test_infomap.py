import infomap
import numpy as np
import pytest
import xarray as xr

from tests.benchmarks.peers import default_search, dense_graph
from tests.regimes.samples import ari, as_field, planted, real, red_noise, sea_matrix
from xr_regimes import synthetic
from xr_regimes.regimes import methods


@pytest.fixture
def searched(monkeypatch):
    """The links that the last fit searched, as sorted (first, second, weight) rows."""
    seen, find_modules = [], methods.find_modules

    def spy(links, *arguments):
        seen.append(np.array(np.sort(links).tolist()))
        return find_modules(links, *arguments)

    monkeypatch.setattr(methods, "find_modules", spy)
    return seen.pop


def assert_same_links(ours, expected):
    np.testing.assert_array_equal(ours[:, :2], expected[:, :2])
    np.testing.assert_allclose(ours[:, 2], expected[:, 2], rtol=1e-12)


@pytest.mark.filterwarnings("ignore:These modules say little")
@pytest.mark.parametrize("n_times", [200, 1700])
@pytest.mark.parametrize(("offset", "thr"), [(0, 1.8), (290, 1.0)])
def test_links_are_those_of_a_dense_float64_computation(n_times, offset, thr, searched):
    field = (red_noise(n_times) + offset).astype(np.float32)
    result = field.regimes.infomap(thr, weights=None)
    threshold, links = dense_graph(sea_matrix(field), thr)
    assert_same_links(searched(), links)
    assert result.threshold == pytest.approx(threshold, abs=1e-13)
    assert result.n_links == len(links)


def test_a_misleading_sample_still_gives_the_exact_links(monkeypatch, searched):
    monkeypatch.setattr("xr_regimes.numerics.fields.graph._safe_floor", lambda *_: 0.99)
    field = red_noise(200)
    field.regimes.infomap(weights=None)
    assert_same_links(searched(), dense_graph(sea_matrix(field), 1.27)[1])


def test_correlation_and_weights(searched):
    field = red_noise(150) + 290 + red_noise(1, seed=5)[0].drop_vars("time")
    result = field.regimes.infomap(similarity="correlation")
    weights, matrix = result.weights.values.ravel(), sea_matrix(field)
    matrix = (matrix - np.average(matrix, 1, weights, keepdims=True)) * np.sqrt(weights)
    assert_same_links(searched(), dense_graph(matrix, 1.27)[1])


def test_eofs_keep_the_mean_field(searched):
    field = red_noise(150) + 2
    eofs = field.regimes.infomap(n_eofs=4, weights=None).eofs.values.reshape(4, -1)
    mean = sea_matrix(field).mean(axis=0)
    assert_same_links(
        searched(), dense_graph((sea_matrix(field) - mean) @ eofs.T @ eofs + mean, 1.27)[1]
    )


def test_neighbors_and_exclude(searched):
    field = red_noise(3200)
    field.regimes.infomap(neighbors=7, exclude="10D", weights=None)
    links = dense_graph(sea_matrix(field), 1.27)[1]
    links = links[links[:, 1] - links[:, 0] > 10]
    first, second = links[:, :2].T.astype(int)
    dense = np.zeros((3200, 3200))
    dense[first, second] = dense[second, first] = links[:, 2]
    seventh = np.sort(dense, axis=1)[:, -7]
    assert_same_links(searched(), links[links[:, 2] >= np.minimum(seventh[first], seventh[second])])


def test_exclude_keeps_links_between_members():
    twins = xr.concat([red_noise(20)] * 2, "member")
    assert twins.regimes.infomap(0, exclude="100D").n_links >= 20


@pytest.mark.parametrize(("name", "step"), [("agulhas", 1), ("ostia_anomalies", 4), ("psi", 3)])
def test_codelength_is_that_of_the_default_search(name, step):
    field = real(name)[::step] - (real(name).mean("time") if name == "psi" else 0)
    result = field.regimes.infomap(weights=None, min_size=1)
    links = dense_graph(sea_matrix(field), 1.27)[1]
    assert result.n_links == len(links)
    assert result.codelength <= 1.001 * default_search(links).codelength
    network = infomap.Network()
    network.add_links(links)
    partition = {node: int(label) for node, label in enumerate(result.labels.values) if label >= 0}
    scored = infomap.run(network, two_level=True, no_infomap=True, initial_partition=partition)
    assert result.codelength == pytest.approx(scored.codelength, rel=1e-9)


def test_planted_regimes_are_recovered():
    ds = synthetic.fields(730, k=4)
    for field in (ds.regimes.kinetic_energy(), ds.thetao.regimes.anomalies()):
        assert ari(field.regimes.infomap(1.27).labels, ds.truth) > 0.97


def test_unlinked_snapshots_keep_their_place():
    field = planted(k=4, noise=0.1)
    field[:, 0, 0] = 0
    field[[10, 20]] = 0
    field[10, 0, 0] = 1
    result = field.regimes.infomap()
    assert np.flatnonzero(result.labels == -1).tolist() == [10, 20]
    assert result.distance[[10, 20]].isnull().all()
    assert result.frequency.sum() == pytest.approx(148 / 150)


def test_an_empty_graph_gives_a_threshold_that_works():
    field = red_noise(100)
    with pytest.raises(ValueError, match="keeps no link") as error:
        field.regimes.infomap(9)
    highest = float(str(error.value).split("below ")[1].split()[0])
    assert field.regimes.infomap(highest).n_links >= 1
    with pytest.raises(ValueError, match="keeps no link"):
        field.regimes.infomap(highest + 0.002)


def test_a_large_mean_points_to_anomalies():
    with pytest.warns(UserWarning, match=r"anomalies\(\)"):
        (red_noise() + 290).regimes.infomap(0.5)
    with pytest.raises(ValueError, match=r"anomalies\(\)"):
        (red_noise() + 290).regimes.infomap(9)


def test_identical_snapshots_have_no_graph():
    with pytest.raises(ValueError, match="equally similar"):
        as_field(np.ones((20, 3, 3))).regimes.infomap()


@pytest.mark.parametrize(
    "options",
    [{"thr": np.nan}, {"similarity": "dot"}, {"min_size": 999}, {"neighbors": 0},
     {"exclude": 10}, {"exclude": "10"}, {"exclude": "soon"}],
)  # fmt: skip
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        planted().regimes.infomap(**options)
