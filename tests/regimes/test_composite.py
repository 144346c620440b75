import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import t as student

from tests.regimes.lazy import metered, small_cluster
from tests.regimes.reloading import assert_reloads
from tests.regimes.series import daily, persistent, red_noise
from xr_regimes.regimes import composite

OUT_OF_CORE = {"xr_regimes.load_limit": 0}


def case(n=600, shape=(4, 5), seed=0):
    """Labels with some -1, and kelvins with land, gaps and a warm cell in regime 0."""
    rng = np.random.default_rng(seed)
    labels = persistent(rng, n, (1, 3, 3, 3), spell=4) - 1
    values = 290 + red_noise(rng, n, np.prod(shape)).values.reshape(n, *shape)
    values[:, 1, 1] += 3 * (labels.values == 0)
    values[:, 0, 0] = values[5] = values[::3, 2, 2] = np.nan
    coords = {"time": labels.time, "lat": np.arange(shape[0]), "lon": np.arange(shape[1])}
    return labels, xr.DataArray(values, coords, name="sst", attrs={"units": "K"})


def group_means(labels, data):
    labels, data = xr.align(labels.rename("regime"), data.astype(float))
    return data.groupby(labels).mean("time").sel(regime=slice(0, None))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_means_equal_groupby_and_the_planted_cell_is_marked(dtype):
    labels, data = case()
    data = data.astype(dtype)
    data[:, 3, 3] = 271.35
    ours = labels.assign_attrs(n_regimes=4).regimes.composite(data)
    xr.testing.assert_allclose(ours.composite[:3], group_means(labels, data), rtol=1e-13)
    assert ours.composite.units == "K"
    assert ours.composite[3].isnull().all()
    assert (ours.p_value.isnull() == ours.composite.isnull()).all()
    assert (ours.p_value[:3, 3, 3] == 1).all()
    assert np.argwhere(ours.significant[0].values).tolist() == [[1, 1]]


def test_p_values_equal_a_t_test_against_rolled_labels():
    rng = np.random.default_rng(0)
    labels = daily(rng.permutation(np.repeat([0, 1], 100)).repeat(2))
    data = red_noise(rng, 400, 300)
    centred = (data - data.mean("time")).values
    sums = np.array([centred[np.roll(labels, 10 * at) == 0].sum(axis=0) for at in range(40)])
    expected = 2 * student.sf(abs(sums[0]) / np.sqrt((sums[1:] ** 2).mean(axis=0)), 39)
    np.testing.assert_allclose(labels.regimes.composite(data).p_value[0], expected, rtol=1e-4)


@pytest.mark.parametrize("lag", [-3, 2])
def test_a_lag_reaches_past_the_labels_but_not_across_a_gap(lag):
    labels, data = case()
    labels, data = labels[50:400], data.drop_isel(time=np.arange(100, 102))
    ours = labels.regimes.composite(data[::-1], lag=lag)
    day = np.arange(50, 400)
    crosses = (np.minimum(day, day + lag) <= 101) & (np.maximum(day, day + lag) >= 100)
    moved = labels[~crosses]
    moved = moved.assign_coords(time=moved.time + np.timedelta64(lag, "D"))
    xr.testing.assert_allclose(ours.composite, group_means(moved, data))


def test_a_lag_stays_within_its_member():
    labels = xr.DataArray([[0, 0, 1], [0, 1, 1]], dims=("member", "time"))
    data = xr.DataArray([[1.0, 8], [2, 16], [4, 32]], dims=("time", "number"))
    assert labels.regimes.composite(data, lag=1).composite.values.tolist() == [22 / 3, 32]


@given(st.permutations(["time", "lat", "lon"]), st.integers(0, 99))
def test_layout_order_and_units_do_not_matter(dims, seed):
    labels, data = case(200)
    rng = np.random.default_rng(seed)
    moved = (1e-9 * data - 1e-7)[rng.permutation(200), ::-1].transpose(*dims)
    ours = labels[rng.permutation(200)].regimes.composite(moved).p_value
    expected = labels.regimes.composite(data).p_value
    xr.testing.assert_allclose(ours.sortby("lat").transpose(*expected.dims), expected, rtol=1e-3)


@given(st.lists(st.tuples(st.integers(-1, 2), st.sampled_from([0, 1, 1e25, np.nan])), min_size=1))
def test_degenerate_records_give_a_valid_result_or_our_error(pairs):
    labels, data = (daily(column) for column in np.transpose(pairs))
    if labels.max() < 0:
        with pytest.raises(ValueError, match="falls to a regime"):
            labels.regimes.composite(data)
        return
    ours = labels.regimes.composite(data)
    assert (((ours.p_value >= 0) & (ours.p_value <= 1)) == ours.composite.notnull()).all()


def test_several_variables_are_laid_out_like_centroids(tmp_path):
    labels, data = case()
    alone = labels.regimes.composite(data)
    dataset = xr.Dataset({"sst": data, "cold": (-data).T.assign_attrs(units="-K")})
    stacked = labels.regimes.composite(dataset.expand_dims(depth=[0.5]))
    assert stacked.composite.dims == ("regime", "field", "lat", "lon")
    assert stacked.units.values.tolist() == ["K", "-K"]
    np.testing.assert_allclose(stacked.composite.sel(field="cold"), -alone.composite)
    apart = labels.regimes.composite(dataset.assign(cold=data.mean("lon")))
    np.testing.assert_allclose(apart.sst_p_value, alone.p_value)
    assert apart.cold_significant.dims == ("regime", "lat")
    points = labels.regimes.composite(data.stack(point=["lat", "lon"]))
    for result in (alone, stacked, apart, points):
        assert_reloads(result, tmp_path)


@pytest.mark.parametrize(("power", "shares"), [(1, (1, 1, 1, 1)), (4, (10, 6, 3, 1))])
def test_level_on_red_and_on_skewed_noise(power, shares):
    rng = np.random.default_rng(0)
    results = [
        persistent(rng, 1500, shares).regimes.composite(red_noise(rng, 1500, 150) ** power)
        for _ in range(30)
    ]
    assert np.mean([result.significant.any() for result in results]) <= 0.15
    assert 0.005 < np.mean([result.p_value <= 0.05 for result in results]) < 0.06


def test_power_and_the_false_discovery_rate():
    rng = np.random.default_rng(0)
    labels, data = persistent(rng, 3000), red_noise(rng, 3000, 300)
    data[:, :60] += labels == 0
    found = labels.regimes.composite(data).significant
    assert found[0, :60].mean() > 0.95
    assert found[:, 60:].sum() / found.sum() < 0.1


@pytest.mark.parametrize(
    ("chunks", "limit", "band", "passes"),
    [
        ({"time": 50}, "1GB", 100, 1),
        ({"time": 1}, 0, 100, 2),
        ({"time": (1, 40, 159), "lon": 2}, 0, 100, 2),
        ({"lon": 1}, 0, 8, 2),
        ({"time": 50}, 0, 8, 4),
    ],
)
def test_lazy_equals_loaded_in_few_passes(chunks, limit, band, passes, monkeypatch):
    monkeypatch.setattr(composite, "_LEAST_ROOM", 4 * 41 * 3 * band)
    labels, data = case(200)
    labels[[0, -1]] = 0
    lazy, meter = metered(data, chunks)
    with dask.config.set({"xr_regimes.load_limit": limit}):
        ours = labels.regimes.composite(lazy)
    xr.testing.assert_allclose(ours, labels.regimes.composite(data), rtol=1e-3)
    assert meter.passes == pytest.approx(passes)


def test_lazy_anomalies_of_an_ensemble_on_a_cluster():
    labels, data = (xr.concat(pair, "member") for pair in zip(case(), case(seed=1), strict=True))
    with small_cluster(), dask.config.set(OUT_OF_CORE):
        ours = labels.regimes.composite(data.chunk(time=250, lon=3).regimes.anomalies())
    xr.testing.assert_allclose(ours, labels.regimes.composite(data.regimes.anomalies()), rtol=1e-3)


def test_undeclared_fills_are_missing():
    labels, data = case()
    data[30:33] = -999
    with pytest.warns(UserWarning, match="undeclared fill"):
        ours = labels.regimes.composite(data)
    xr.testing.assert_allclose(ours.composite, group_means(labels, data.where(data > 0)))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x.values, {}, "Dataset or DataArray"),
        (lambda x: x[0], {}, "nothing like 'time'"),
        (lambda x: x[:0], {}, "empty"),
        (lambda x: x.where(x < 292, np.inf), {}, "infinite"),
        (lambda x: x.rename(lat="regime"), {}, "Rename"),
        (lambda x: x.assign_coords(time=x.time + np.timedelta64(12, "h")), {}, "in common"),
        (lambda x: x, {"lag": 10**30}, "smaller lag"),
        (lambda x: x, {"lag": "2D"}, "lag must be"),
        (lambda x: x, {"alpha": 5}, "alpha must be"),
        (lambda x: x.expand_dims(level=10**10, axis=1), {}, "smaller region"),
    ],
)
def test_bad_input_is_explained(change, options, message):
    labels, data = case()
    with pytest.raises((TypeError, ValueError, MemoryError), match=message):
        labels.regimes.composite(change(data), **options)


def test_months_are_not_paired_with_single_days():
    labels, field = case()
    monthly = field.resample(time="MS").mean()
    firsts = labels.sel(time=monthly.time)
    with pytest.raises(ValueError, match=r"data are monthly.*step of 1 days"):
        labels.regimes.composite(monthly)
    with pytest.raises(ValueError, match=r"labels are monthly.*resample"):
        firsts.regimes.composite(field)
    expected = monthly.where(firsts == 1).mean("time")
    np.testing.assert_allclose(firsts.regimes.composite(monthly).composite[1], expected)
    assert labels.regimes.composite(field[::30]).composite.notnull().any()
