import numpy as np
import pytest

from tests.regimes.reloading import assert_reloads
from tests.regimes.samples import planted, red_noise
from xr_regimes import synthetic
from xr_regimes.regimes.sweep import knee


@pytest.mark.parametrize("k", range(3, 9))
def test_the_knee_is_the_planted_k(k):
    ds = synthetic.fields(500, k=k, seed=k).isel(lat=slice(None, None, 2), lon=slice(None, None, 2))
    assert ds.regimes.kinetic_energy().regimes.sweep(k=range(2, 11), n_init=5).knee == k


@pytest.mark.parametrize(
    ("method", "key", "candidates"),
    [("kmeans", "k", [2, 3, 5]), ("som", "shape", [(1, 2), (2, 2)]), ("infomap", "thr", [1, 1.5])],
)
@pytest.mark.filterwarnings("ignore:The silhouette never falls")
def test_a_sweep_is_a_loop_of_fits(method, key, candidates, tmp_path):
    field = red_noise()
    sweep = field.regimes.sweep(**{key: candidates[::-1]}, seed=3, weights=None)
    fits = [getattr(field.regimes, method)(value, seed=3, weights=None) for value in candidates]
    scores = [fit.regimes.silhouette(field).mean() for fit in fits]
    np.testing.assert_allclose(sweep.silhouette, scores, atol=1e-6)
    np.testing.assert_allclose(sweep.inertia, [fit.inertia for fit in fits], rtol=1e-6)
    np.testing.assert_array_equal(sweep.n_regimes, [fit.sizes["regime"] for fit in fits])
    assert sweep.best.item() == sweep.silhouette.idxmax().item()
    assert_reloads(sweep, tmp_path)


def test_the_knee_starts_the_sharp_fall():
    assert knee(np.array([0.5, 0.49, 0.48, 0.38, 0.26, 0.25])) == 2
    assert knee(np.array([0.65, 0.57, 0.48, 0.43])) == 1
    assert knee(np.array([0.65, 0.55, 0.48, 0.43])) == 0
    assert knee(np.array([np.nan, 0.5, 0.3, 0.29])) == 1
    with pytest.warns(UserWarning, match="no knee"):
        assert knee(np.array([0.1, 0.2, 0.3])) == 2


@pytest.mark.filterwarnings("ignore:The silhouette never falls")
def test_candidates_without_a_silhouette_are_nan():
    assert np.isnan(planted().regimes.sweep(k=[1, 3]).silhouette[0])
    assert planted().regimes.sweep(thr=[1, 9]).n_regimes.values.tolist() == [3, 0]


@pytest.mark.parametrize("options", [{}, {"k": 4}, {"k": []}, {"k": [2], "thr": [1]}])
def test_exactly_one_range_is_needed(options):
    with pytest.raises(ValueError, match="exactly one"):
        planted().regimes.sweep(**options)


@pytest.mark.filterwarnings("ignore:The silhouette never falls")
def test_a_sweeps_choice_goes_straight_into_a_fit():
    regimes = planted().regimes
    assert regimes.kmeans(regimes.sweep(k=[2, 3, 4]).knee).sizes["regime"] == 3
    assert regimes.som(regimes.sweep(shape=[(1, 2), (1, 3)]).best).sizes["regime"] == 3
    assert regimes.infomap(regimes.sweep(thr=[1.0]).best).sizes["regime"] == 3
