"""Clusters and bins."""

import numpy as np
import pytest
import xarray as xr
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from tests.drifters import reference
from tests.drifters.samples import kilometres, scattered, sum_of_squares, uneven_points
from xr_regimes.numerics.tracks.balanced import Effort, balanced_labels

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def assert_balanced(groups, m):
    labels = groups.labels.values
    counts = np.bincount(labels[labels >= 0])
    np.testing.assert_array_equal(groups.counts, counts)
    assert len(counts) == round(counts.sum() / m)
    assert np.ptp(counts) <= 1


@pytest.mark.parametrize(
    ("n", "m"),
    [(1, 1), (7, 1), (7, 7), (7, 2), (149, 100), (1000, 3), (1999, 64), (4001, 2), (20_011, 2500)],
)
def test_sizes_differ_by_at_most_one(n, m):
    assert_balanced(uneven_points(n).drifters.cluster(m), m)


@pytest.mark.parametrize("n", [20_000, 20_101, 29_999])
@pytest.mark.parametrize("kind", ["uneven", "five places"])
def test_sizes_are_even_across_patches(n, kind):
    points = kilometres(uneven_points(n))
    points = points if kind == "uneven" else points[np.arange(n) ** 2 % 9]
    labels = balanced_labels(points, 200, 0, False, Effort(patch=16))
    assert np.ptp(np.bincount(labels, minlength=200)) <= 1


def test_patches_and_pieces_give_up_little_compactness():
    points = kilometres(uneven_points(30_000))
    quick = balanced_labels(points, 300, 0, False, Effort(patch=150))
    converged = balanced_labels(points, 300, 0, False, Effort(2**30, 2**30, starts=1, steps=1000))
    assert sum_of_squares(points, quick) < 1.03 * sum_of_squares(points, converged)


def test_no_assignment_of_equal_sizes_to_the_centres_is_better():
    dataset = uneven_points(1200)
    points, labels = kilometres(dataset), dataset.drifters.cluster(40).labels.values
    centers = np.array([points[labels == label].mean(axis=0) for label in range(30)])
    costs = cdist(points, np.repeat(centers, 40, axis=0), "sqeuclidean")
    assert sum_of_squares(points, labels) < 1.002 * costs[linear_sum_assignment(costs)].sum()


def test_clusters_are_as_compact_as_those_of_k_means_constrained():
    peer = pytest.importorskip("k_means_constrained")
    dataset = uneven_points(2500)
    points = kilometres(dataset)
    theirs = peer.KMeansConstrained(20, 125, 125, n_init=1, random_state=0).fit_predict(points)
    ours = dataset.drifters.cluster(125).labels.values
    assert sum_of_squares(points, ours) <= 1.005 * sum_of_squares(points, theirs)


@pytest.mark.parametrize("method", ["balanced", "peel"])
def test_planted_patches_are_found_across_the_dateline_and_on_the_pole(method):
    rng = np.random.default_rng(0)
    lon = np.r_[rng.normal(180, 0.3, 100), rng.normal(170, 0.3, 100), rng.uniform(0, 360, 100)]
    lat = np.r_[rng.normal(70, 0.1, 200), np.full(100, 89.99)]
    groups = scattered(lon, lat).drifters.cluster(100, method=method, n_init=5)
    assert adjusted_rand_score(np.arange(300) // 100, groups.labels) == 1
    dateline, pole = groups.isel(cluster=groups.labels[0]), groups.isel(cluster=groups.labels[-1])
    assert abs(dateline.center_lon) > 179.8 and dateline.radius < 20
    assert pole.center_lat > 89.995 and pole.radius == pytest.approx(1.11, abs=0.02)


def test_centres_and_radii_match_the_reference(groups):
    for label, rows in reference.table_of(groups).groupby("labels"):
        group = groups.sel(cluster=label)
        lon, lat = float(group.center_lon), float(group.center_lat)
        metres, bearing = reference.distance_and_bearing(lon, lat, rows.lon, rows.lat)
        assert group.radius == pytest.approx(np.sqrt(np.mean(metres**2)) / 1000)
        assert abs(np.mean(metres * np.exp(1j * bearing))) < 5


def test_many_observations_at_one_point_still_give_equal_sizes():
    lon = np.r_[np.zeros(30_000), np.linspace(0, 1, 333)]
    assert_balanced(scattered(lon, 0 * lon).drifters.cluster(5000), 5000)
    assert_balanced(scattered(0 * lon[:3000], 0 * lon[:3000]).drifters.cluster(5), 5)


def test_the_seed_decides_the_labels():
    dataset = uneven_points(3000)
    first, again, other = (dataset.drifters.cluster(50, seed=seed) for seed in (1, 1, 2))
    xr.testing.assert_identical(first, again)
    assert adjusted_rand_score(first.labels, other.labels) < 0.99


def test_every_takes_one_row_with_a_velocity_per_drifter_and_interval(obs):
    groups = obs.assign(u=obs.u.where(np.arange(1440) != 8)).drifters.cluster(30, every="2D")
    assert list(np.flatnonzero(groups.labels[:120] >= 0)) == [0, 9, *range(16, 120, 8)]
    assert groups.counts.sum() == 12 * 15
    assert_balanced(groups, 30)


def test_an_extra_coordinate_separates_depths():
    rng = np.random.default_rng(0)
    depth = np.tile([0.0, 1000], 200)
    depth[0] = np.nan
    dataset = scattered(*rng.random((2, 400)), depth=depth)
    labels = dataset.drifters.cluster(200, extra={"depth": 1}).labels.values
    assert labels[0] == -1
    assert adjusted_rand_score(depth[1:], labels[1:]) > 0.98
    flat = dataset.drifters.cluster(200, extra={"depth": 1e-3}).labels.values
    assert adjusted_rand_score(depth[1:], flat[1:]) < 0.1


def test_one_round_of_peeling_is_k_means_and_more_rounds_even_the_sizes():
    dataset = uneven_points(1000)
    points = kilometres(dataset)
    once = dataset.drifters.cluster(100, method="peel", n_init=20, max_rounds=1)
    expected = KMeans(10, init="random", n_init=20, random_state=0).fit(points).inertia_
    assert sum_of_squares(points, once.labels.values) == pytest.approx(expected, rel=0.05)
    peeled = dataset.drifters.cluster(100, method="peel", n_init=1, max_rounds=40, tolerance=10)
    assert peeled.counts.sum() == 1000
    assert (abs(peeled.counts - 100) <= 10).mean() > max(0.5, (abs(once.counts - 100) <= 10).mean())


@pytest.mark.parametrize(("dlon", "dlat"), [(2, 1), (0.001, 0.003), (7, 50)])
def test_bins_match_pandas(obs, dlon, dlat):
    moved = obs.assign_coords(lon=obs.lon + 1e-5, lat=obs.lat + 1e-5)
    table = reference.table_of(moved)
    expected = table.groupby([table.lat // dlat, table.lon // dlon]).ngroup()
    np.testing.assert_array_equal(moved.drifters.bin(dlon, dlat).labels, expected)


def test_bin_edges_lie_at_multiples_and_the_pole_is_in_the_last_row():
    edges = scattered([0.29, 0.3, 0.39, -0.01, 0.3, 0.3], [0, 0, 0, 0, 89.95, 90])
    assert list(edges.drifters.bin(0.1, 0.1).labels) == [1, 2, 2, 0, 3, 3]
    assert list(edges.drifters.bin(0.1, 0.1, min_count=2).labels) == [-1, 0, 0, -1, 1, 1]


def test_groups_can_be_grouped_again(obs, groups):
    xr.testing.assert_identical(groups.drifters.bin(1, 1), obs.drifters.bin(1, 1))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: d.cluster(2000), "m=2000 is more than the 1440 observations"),
        (lambda d: d.cluster(200, every="2D"), "the 180 observations.*shorter every"),
        (lambda d: d.cluster(0), "m must be a whole number"),
        (lambda d: d.cluster(9, method="best"), "method must be one of"),
        (lambda d: d.cluster(9, extra=["sst"]), "km per unit"),
        (lambda d: d.cluster(9, extra={"depth": 1}), "extra='depth' is not one of"),
        (lambda d: d.cluster(9, extra={"sst": 1e200}), "swamp all distances"),
        (lambda d: d.bin(0, 1), "dlon must be"),
        (lambda d: d.bin(1, 1, min_count=5000), "the fullest has"),
    ],
)
def test_bad_options_are_refused(obs, call, message):
    with pytest.raises(ValueError, match=message):
        call(obs.drifters)
