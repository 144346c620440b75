import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom
from sklearn.metrics import adjusted_rand_score, jaccard_score, normalized_mutual_info_score

from tests.regimes.reloading import assert_reloads
from tests.regimes.series import daily, persistent

PAIRS = st.lists(st.tuples(st.integers(-1, 2), st.integers(-1, 3)), min_size=1, max_size=40)


@given(PAIRS)
def test_jaccard_equals_scikit_learn_for_each_pair(pairs):
    first, second = np.transpose(pairs)
    ours = daily(first).regimes.jaccard(daily(second))
    assert ours.shape == (first.max() + 1, second.max() + 1)
    for a, b in np.ndindex(ours.shape):
        assert ours.values[a, b] == jaccard_score(first == a, second == b, zero_division=0)


@given(PAIRS, st.sampled_from(["shift", "shuffle"]))
def test_any_labels_give_a_valid_result_or_our_error(pairs, null):
    first, second = np.transpose(pairs)
    both = (first >= 0) & (second >= 0)
    if both.sum() < 2:
        with pytest.raises(ValueError, match="too few"):
            daily(first).regimes.agreement(daily(second))
        return
    ours = daily(first).regimes.agreement(daily(second), null=null, n=19)
    xr.testing.assert_equal(ours.jaccard, daily(first).regimes.jaccard(daily(second)))
    assert ((ours.p_value >= 0.05) & (ours.p_value <= 1)).all()
    assert ours.ari == adjusted_rand_score(first[both], second[both])
    assert ours.nmi == normalized_mutual_info_score(first[both], second[both])


def test_shifts_equal_rolling_the_labels_in_time_order():
    rng = np.random.default_rng(0)
    first, second = persistent(rng, 60, spell=3), persistent(rng, 60, (1, 1), spell=3)
    rolled = np.array([first.regimes.jaccard(second.roll(time=shift)) for shift in range(60)])
    ours = first[rng.permutation(60)].regimes.agreement(second[::-1])
    np.testing.assert_allclose(ours.baseline, rolled[1:].mean(axis=0))
    np.testing.assert_allclose(ours.p_value, (rolled >= rolled[0]).mean(axis=0))


def test_shuffles_equal_shuffling_the_labels():
    rng = np.random.default_rng(0)
    first, second = persistent(rng, 80, spell=1), persistent(rng, 80, (3, 1), spell=1)
    ours = first.regimes.agreement(second, null="shuffle", n=3000)
    a, b = first.values == 0, second.values == 1
    shuffled = rng.permuted(np.tile(b, (3000, 1)), axis=1)
    baseline = np.mean((a & shuffled).sum(axis=1) / (a | shuffled).sum(axis=1))
    assert ours.baseline.values[0, 1] == pytest.approx(baseline, abs=0.005)
    exact = hypergeom.sf((a & b).sum() - 1, 80, a.sum(), b.sum())
    assert ours.p_value.values[0, 1] == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize(
    ("null", "masked", "least", "most"),
    [("shift", False, 0.02, 0.1), ("shift", True, 0.02, 0.1), ("shuffle", False, 0.2, 1)],
)
def test_level_on_unrelated_persistent_labels(null, masked, least, most):
    rng = np.random.default_rng(1)
    p_values = []
    for _ in range(25):
        first, second = persistent(rng, 1500), persistent(rng, 1500)
        if masked:
            first, second = (x.where(x.time.dt.month < 6) for x in (first, second))
        p_values.append(first.regimes.agreement(second, null=null, n=99).p_value)
    assert least < np.mean(np.array(p_values) <= 0.05) <= most


def test_power_reproducibility_and_saving(tmp_path):
    rng = np.random.default_rng(2)
    first = persistent(rng, 3000)
    second = first.where(persistent(rng, 3000) < 2, persistent(rng, 3000))
    ours = first.regimes.agreement(second)
    np.testing.assert_array_equal(ours.p_value < 0.01, np.eye(4, dtype=bool))
    xr.testing.assert_identical(ours, first.regimes.agreement(second))
    assert not ours.equals(first.regimes.agreement(second, seed=1))
    assert_reloads(ours, tmp_path)
    assert_reloads(first.regimes.jaccard(second), tmp_path)


@pytest.mark.parametrize("options", [{"null": "roll"}, {"n": 0}, {"seed": None}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        daily([0, 1]).regimes.agreement(daily([0, 1]), **options)
