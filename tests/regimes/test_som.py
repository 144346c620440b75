import numpy as np
import pytest
from minisom import MiniSom

from tests.regimes.samples import ari, planted, real, red_noise, sea_matrix
from xr_regimes import synthetic


def first_codebook(field, n_units):
    return field[:n_units].rename(time="regime").drop_vars("regime")


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
@pytest.mark.parametrize("shape", [(2, 2), (3, 4), (1, 5), (4, 3)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-10), (np.float32, 1e-4)])
def test_time_order_gives_minisoms_weights(topology, shape, dtype, tolerance):
    field = (red_noise(80) + 290).astype(dtype)
    matrix, init = sea_matrix(field), first_codebook(field, np.prod(shape))
    settings = {"sigma": 1.3, "learning_rate": 0.2, "topology": topology}
    peer = MiniSom(*shape, matrix.shape[1], **settings)
    peer.get_weights()[:] = sea_matrix(init).reshape(*shape, -1)
    peer.train(matrix, 6 * len(matrix))
    result = field.regimes.som(shape, epochs=6, order="time", init=init, weights=None, **settings)
    weights = result.codebook.values.reshape(*shape, -1)
    np.testing.assert_allclose(weights, peer.get_weights(), atol=tolerance, rtol=0)
    winners = [np.ravel_multi_index(peer.winner(row), shape) for row in matrix]
    np.testing.assert_array_equal(result.labels, winners)
    assert result.quantization_error == pytest.approx(peer.quantization_error(matrix), rel=1e-4)
    assert result.topographic_error == pytest.approx(peer.topographic_error(matrix))


def test_time_order_follows_the_dates_and_not_the_file():
    field = red_noise(60)
    forward, backward = (f.regimes.som(order="time") for f in (field, field[::-1]))
    np.testing.assert_allclose(backward.codebook, forward.codebook)


@pytest.mark.parametrize(("n_times", "shape"), [(3000, (20, 20)), (50, (30, 40))])
def test_training_in_few_coordinates_loses_nothing(n_times, shape, monkeypatch):
    field = red_noise(n_times, shape)
    quick = field.regimes.som((3, 3))
    monkeypatch.setattr("xr_regimes.numerics.fields.som._epochs_in_sketch", lambda *_: 0)
    full = field.regimes.som((3, 3))
    assert quick.quantization_error <= 1.001 * full.quantization_error
    assert (quick.labels == full.labels).mean() > 0.9


def test_som_agrees_with_kmeans_on_sea_surface_temperature():
    sst = real("ostia")
    kmeans = sst.regimes.kmeans(4)
    for seed in range(10):
        jaccard = kmeans.regimes.jaccard(sst.regimes.som((2, 2), seed=seed))
        assert jaccard.max("other_regime").min() >= 0.8


def test_planted_regimes_are_recovered():
    ds = synthetic.fields(400, k=4)
    assert ari(ds.regimes.kinetic_energy().regimes.som((2, 2)).labels, ds.truth) > 0.99


def test_empty_units_are_kept():
    field = planted(k=3, noise=0)
    result = field.regimes.som((4, 4))
    assert np.count_nonzero(result.counts) == 3
    assert result.centroids.sel(regime=result.counts == 0).isnull().all()
    assert result.codebook.notnull().all()
    np.testing.assert_array_equal(result.row * 4 + result.col, np.arange(16))
    np.testing.assert_array_equal(result.regimes.predict(field), result.labels)


def test_to_minisom_picks_the_same_winners():
    field = red_noise(200).where(lambda f: f.lon > -30)
    result = field.regimes.som((2, 3), topology="hexagonal")
    som = result.regimes.to_minisom()
    assert som.topology == "hexagonal"
    winners = [np.ravel_multi_index(som.winner(row), (2, 3)) for row in sea_matrix(field)]
    np.testing.assert_array_equal(winners, result.labels)
    with pytest.raises(TypeError, match="result of som"):
        field.regimes.kmeans().regimes.to_minisom()


def test_a_codebook_of_several_variables_starts_another_map():
    ds = planted().to_dataset().assign(other=lambda ds: 5 * ds.sst + 2)
    first = ds.regimes.som()
    again = ds.regimes.som(init=first.codebook, learning_rate=1e-9, epochs=1)
    np.testing.assert_allclose(again.codebook, first.codebook, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [{"shape": 4}, {"shape": (0, 2)}, {"epochs": 0}, {"sigma": 0}, {"learning_rate": 3},
     {"topology": "torus"}, {"order": "random"}, {"init": first_codebook(planted(), 3)},
     {"init": first_codebook(planted(), 4) * np.nan}, {"init": np.zeros((4, 5, 6))}],
)  # fmt: skip
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        planted().regimes.som(**options)
