import numpy as np
import pytest
from sklearn.metrics import silhouette_samples

from tests.regimes.samples import planted, real, red_noise, sea_matrix


def expected(result, matrix):
    labels = result.labels.values
    values = np.full(labels.size, np.nan)
    values[labels >= 0] = silhouette_samples(matrix[labels >= 0], labels[labels >= 0])
    return values


@pytest.mark.parametrize(
    "field",
    [red_noise(1700), planted(noise=1e-4), planted(noise=0), (red_noise() + 290).astype("f4")],
    ids=["several blocks", "tight", "duplicates", "kelvin"],
)
def test_silhouettes_are_scikit_learns(field):
    result = field.regimes.kmeans(3, weights=None)
    np.testing.assert_allclose(
        result.regimes.silhouette(field), expected(result, sea_matrix(field)), atol=1e-4
    )


def test_real_temperatures():
    sst = real("ostia")[::5]
    result = sst.regimes.kmeans(4, weights=None)
    np.testing.assert_allclose(
        result.regimes.silhouette(sst), expected(result, sea_matrix(sst)), atol=1e-4
    )


def test_the_fits_metric_with_unlabelled_snapshots_and_a_regime_of_one():
    field = red_noise()
    result = field.regimes.som((2, 2), n_eofs=5)
    result.labels[:30], result.labels[30] = -1, 4
    scores = sea_matrix(field * np.sqrt(result.weights)) @ result.eofs.values.reshape(5, -1).T
    values = result.regimes.silhouette(field)
    np.testing.assert_allclose(values, expected(result, scores), atol=1e-4)
    assert values[30] == 0


def test_only_shared_times_count():
    field = red_noise()
    result = field.regimes.kmeans(3, weights=None).isel(time=slice(50, 200))
    values = result.regimes.silhouette(field[100:][::-1])
    np.testing.assert_array_equal(values.time, field.time[100:200])
    shared = result.isel(time=slice(50, None))
    np.testing.assert_allclose(values, expected(shared, sea_matrix(field[100:200])), atol=1e-4)


def test_one_regime_and_bare_labels_are_refused():
    field = planted()
    with pytest.raises(ValueError, match="fewer than two"):
        field.regimes.kmeans(1).regimes.silhouette(field)
    with pytest.raises(TypeError, match="whole Dataset"):
        field.regimes.kmeans(3).labels.regimes.silhouette(field)
