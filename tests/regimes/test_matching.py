import numpy as np
import pytest
import xarray as xr

from tests.regimes.samples import planted

FIELD = planted(300, k=4)


def test_shared_times_pair_by_overlap():
    result = FIELD.regimes.kmeans(4)
    matched = result.regimes.match(FIELD.truth[100:])
    np.testing.assert_array_equal(matched.labels, FIELD.truth)
    np.testing.assert_allclose(matched.centroids, FIELD.groupby("truth").mean())
    np.testing.assert_array_equal(matched.counts, np.bincount(FIELD.truth))
    np.testing.assert_array_equal(matched.regimes.predict(FIELD), FIELD.truth)
    xr.testing.assert_identical(result.labels.regimes.match(FIELD.truth), matched.labels)


def test_separate_periods_pair_by_centroids():
    early = FIELD[:150].regimes.kmeans(4).regimes.match(FIELD.truth)
    late = (FIELD[150:, ::-1] + 3).regimes.kmeans(4)
    np.testing.assert_array_equal(late.regimes.match(early).labels, FIELD.truth[150:])
    with pytest.raises(ValueError, match="in common"):
        late.regimes.match(early.labels)


def test_unequal_numbers_of_regimes():
    fewer = FIELD[FIELD.truth != 1].regimes.kmeans(3).regimes.match(FIELD.truth)
    np.testing.assert_array_equal(fewer.labels, FIELD.truth[FIELD.truth != 1])
    assert fewer.counts[1] == 0
    assert 1 not in fewer.regimes.predict(FIELD)
    more = FIELD.regimes.kmeans(4).regimes.match(FIELD.truth.where(FIELD.truth < 3, -1))
    np.testing.assert_array_equal(more.labels, FIELD.truth)


def test_som_units_keep_their_place_on_the_map():
    som = FIELD.regimes.som((2, 2))
    matched = som.regimes.match(FIELD.truth)
    np.testing.assert_array_equal(matched.row[matched.labels], som.row[som.labels])
    np.testing.assert_array_equal(*(r.regimes.to_minisom().get_weights() for r in (som, matched)))
