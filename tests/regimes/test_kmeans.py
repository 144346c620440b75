import json

import numpy as np
import pytest
import xarray as xr
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

from tests.benchmarks.peers import inertia
from tests.regimes.samples import ari, as_field, planted, real, red_noise, sea_matrix
from xr_regimes import synthetic


def assert_converged(result, matrix):
    labels = result.labels.values
    means = np.array([matrix[labels == label].mean(axis=0) for label in result.regime.values])
    squared = cdist(matrix, means, "sqeuclidean")
    np.testing.assert_array_equal(squared.argmin(axis=1), labels)
    np.testing.assert_allclose(result.distance**2, squared.min(axis=1), rtol=1e-5, atol=1e-9)
    np.testing.assert_allclose(result.inertia, squared.min(axis=1).sum(), rtol=1e-6)


@pytest.mark.parametrize("name", ["ostia", "ostia_anomalies", "psi", "z500"])
def test_inertia_is_scikit_learns_on_long_records(name):
    matrix = sea_matrix(real(name))
    result = real(name).regimes.kmeans(4, n_init=4, weights=None)
    peer = KMeans(4, n_init=4, random_state=0).fit(matrix.astype(np.float32))
    assert result.inertia <= 1.0001 * inertia(matrix, peer.labels_)
    assert_converged(result, matrix)


@pytest.mark.parametrize("k", [5, 8, 12])
def test_no_seed_is_left_in_a_poor_minimum_of_a_long_record(k):
    peer = KMeans(k, n_init=10, random_state=0).fit(sea_matrix(real("psi"))).inertia_
    ours = [
        real("psi").regimes.kmeans(k, n_init=10, weights=None, seed=s).inertia for s in range(8)
    ]
    assert max(ours) <= 1.0001 * peer


@pytest.mark.parametrize(("name", "k"), [("agulhas", 4), ("agulhas", 9), ("hadisst", 8)])
def test_median_inertia_is_no_worse_on_short_records(name, k):
    matrix, seeds = sea_matrix(real(name)), range(7)
    ours = [real(name).regimes.kmeans(k, n_init=5, weights=None, seed=s).inertia for s in seeds]
    theirs = [KMeans(k, n_init=5, random_state=s).fit(matrix).inertia_ for s in seeds]
    assert np.median(ours) <= np.median(theirs) * (1 + 1e-7)


def test_short_records_usually_end_lower_than_scikit_learn_ever_does():
    field = red_noise(seed=5)
    matrix, seeds = sea_matrix(field), range(9)
    ours = [field.regimes.kmeans(8, n_init=5, weights=None, seed=s).inertia for s in seeds]
    theirs = [KMeans(8, n_init=5, random_state=s).fit(matrix).inertia_ for s in seeds]
    assert np.median(ours) < min(theirs)


@pytest.mark.parametrize("n_times", [127, 128, 129, 3000])
@pytest.mark.parametrize("n_cells", [1, 3, 4, 18, 33, 129])
def test_no_single_move_lowers_the_inertia(n_times, n_cells):
    field = as_field(np.random.default_rng(n_cells).standard_normal((n_times, 1, n_cells)))
    result = field.regimes.kmeans(5, n_init=2, weights=None)
    squared = cdist(sea_matrix(field), result.centroids.values.reshape(5, -1), "sqeuclidean")
    counts, is_own = result.counts.values, result.labels.values[:, None] == np.arange(5)
    saved = (squared * counts / np.maximum(counts - 1, 1))[is_own]
    cost = np.where(is_own, np.inf, squared * counts / (counts + 1)).min(axis=1)
    assert (cost >= saved * (1 - 1e-4)).all()


@pytest.mark.parametrize(
    "shape", [(6000, 15, 15), (50_000, 2, 2), (60, 200, 200), (400, 20, 30), (50, 1, 1)]
)
def test_structureless_data_converge_in_the_full_space(shape):
    field = as_field(np.random.default_rng(0).lognormal(size=shape))
    assert_converged(field.regimes.kmeans(5, n_init=2, weights=None), sea_matrix(field))


def test_a_lone_extreme_event_gets_its_own_regime():
    field = red_noise(6000, (15, 15))
    field[4321] += 300 * np.random.default_rng(1).normal(size=(15, 15))
    result = field.regimes.kmeans(3, n_init=3)
    assert result.counts[-1] == 1
    assert result.labels[4321] == 2


def test_result_describes_the_planted_regimes():
    ds = synthetic.fields(400, k=4)
    ke = ds.regimes.kinetic_energy()
    result = ke.regimes.kmeans(k=4)
    assert ari(result.labels, ds.truth) == 1
    assert result.labels.dtype == np.int32
    assert result.labels.attrs["n_regimes"] == 4
    assert (np.diff(result.counts) <= 0).all()
    np.testing.assert_allclose(result.frequency, np.bincount(result.labels) / 400)
    expected = ke.astype(float).groupby(result.labels.rename("regime")).mean()
    np.testing.assert_allclose(result.centroids, expected, rtol=1e-12)
    assert result.centroids.attrs["units"] == ke.attrs["units"]
    assert json.loads(result.attrs["parameters"])["k"] == 4


def test_kelvins_in_float32_give_the_labels_of_float64_anomalies():
    kelvin = (290 + 0.1 * red_noise(500, (12, 14))).astype(np.float32)
    anomalies = kelvin.astype(float) - kelvin.astype(float).mean("time")
    for call in (lambda f: f.regimes.kmeans(), lambda f: f.regimes.som()):
        ours, exact = call(kelvin), call(anomalies)
        np.testing.assert_array_equal(ours.labels, exact.labels)
        silhouettes = ours.regimes.silhouette(kelvin), exact.regimes.silhouette(anomalies)
        np.testing.assert_allclose(*silhouettes, atol=1e-5)


@pytest.mark.parametrize("factor", [1e-30, 1e30])
def test_extreme_magnitudes(factor):
    field = planted()
    result, scaled = field.regimes.kmeans(3), (field * factor).regimes.kmeans(3)
    np.testing.assert_array_equal(scaled.labels, result.labels)
    np.testing.assert_allclose(scaled.inertia / factor**2, result.inertia, rtol=1e-6)


def test_more_regimes_than_distinct_snapshots():
    field = planted(k=3, noise=0, shape=(20, 20))
    assert field.regimes.kmeans(3).inertia < 1e-6
    with pytest.raises(ValueError, match="k=5 is more than the 3 distinct snapshots"):
        field.regimes.kmeans(5)


def test_snapshots_of_equal_norm_are_still_distinct():
    result = as_field(np.eye(12).reshape(12, 3, 4)).regimes.kmeans(12, weights=None)
    assert sorted(result.labels.values) == list(range(12))


def test_stopping_early_warns():
    with pytest.warns(UserWarning, match="max_iter=1"):
        red_noise(3000).regimes.kmeans(8, n_init=1, max_iter=1)


@pytest.mark.parametrize("shape", [(400, (5, 6)), (40, (10, 12)), (1500, (20, 20))])
@pytest.mark.parametrize("n_eofs", [3, 0.8])
def test_eofs_are_those_of_pca(shape, n_eofs):
    field = red_noise(*shape)
    result = field.regimes.kmeans(3, n_eofs=n_eofs, weights=None)
    pca = PCA(n_eofs, svd_solver="full").fit(sea_matrix(field))
    eofs = result.eofs.values.reshape(result.sizes["eof"], -1)
    np.testing.assert_allclose(np.abs((eofs * pca.components_).sum(axis=1)), 1, atol=1e-4)
    assert_converged(result, (sea_matrix(field) - pca.mean_) @ eofs.T)
    expected = field.groupby(result.labels.rename("regime")).mean()
    np.testing.assert_allclose(result.centroids, expected)


@pytest.mark.parametrize(
    "options",
    [{"k": 0}, {"k": 2.5}, {"n_init": 0}, {"seed": -1}, {"seed": None}, {"n_eofs": 1.5},
     {"gaps": "zero"}, {"weights": "volume"}, {"var": "nope"}, {"dim": "nope"}],
)  # fmt: skip
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        xr.Dataset({"sst": planted()}).regimes.kmeans(**options)
