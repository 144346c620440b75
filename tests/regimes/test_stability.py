import numpy as np
import pytest

from tests.regimes.reloading import assert_reloads
from tests.regimes.samples import as_field, planted, red_noise
from xr_regimes.numerics.fields.resampling import classifiability


@pytest.mark.parametrize("method", ["kmeans", "som", "infomap"])
def test_planted_regimes_are_stable_and_noise_is_not(method, tmp_path):
    def stability(field):
        return getattr(field.regimes, method)().regimes.stability(field, n=8)

    solid = stability(planted(300, k=4))
    assert solid.jaccard.min() > 0.95
    assert solid.classifiability > 0.9
    assert_reloads(solid, tmp_path)
    loose = stability(
        red_noise(300, memory=0.9) + as_field(np.random.default_rng(0).normal(0, 6, (300, 5, 6)))
    )
    assert loose.jaccard.mean() < 0.75
    assert loose.classifiability < solid.classifiability


def test_only_the_halves_of_a_split_regime_are_unstable():
    field = planted(400, k=3)
    result = field.regimes.kmeans(4)
    jaccard = result.regimes.stability(field, n=10).jaccard.values
    assert jaccard[:2].min() > jaccard[2:].max() + 0.1


def test_classifiability_is_the_worst_matched_correlation():
    first, second = np.array([[1.0, 0], [0, 2]]), np.array([[0, 5.0], [3, 4]])
    assert classifiability([first, second]) == pytest.approx((0.6 + 0.8) / 2)
