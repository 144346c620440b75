import itertools

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tests.regimes.reloading import assert_reloads
from tests.regimes.series import daily, flickering, persistent


@st.composite
def ensembles(draw):
    """Labels on (member, time) with -1 and holes, their day numbers, and a scrambled copy."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    n = draw(st.integers(1, 40))
    days = np.arange(n) + 5 * (np.arange(n) // 7)
    values = np.repeat(rng.integers(-1, 3, (draw(st.integers(1, 3)), n)), 2, axis=1)[:, :n]
    calendar = draw(st.sampled_from(["standard", "360_day", None]))
    time = xr.date_range("2001", periods=80, calendar=calendar)[days] if calendar else days / 4
    labels = xr.DataArray(values, {"member": np.arange(len(values)) + 5, "time": time})
    labels.attrs["n_regimes"] = 3
    return labels, days, labels[:, rng.permutation(n)].T


@given(ensembles())
def test_spells_equal_a_plain_scan(case):
    labels, days, scrambled = case
    expected = []
    for member in labels:
        by_day, stamp = (dict(zip(days, x.values, strict=True)) for x in (member, member.time))
        for day, label in by_day.items():
            if label >= 0 and by_day.get(day - 1) != label:
                after = next(d for d in itertools.count(day) if by_day.get(d) != label)
                censored = min(by_day.get(day - 1, -1), by_day.get(after, -1)) < 0
                row = (
                    label,
                    stamp[day],
                    stamp[after - 1],
                    after - day,
                    censored,
                    member.member.item(),
                )
                expected.append(row)
    ours = scrambled.regimes.spells()
    columns = (
        ours[name].values for name in ("label", "start", "end", "length", "censored", "member")
    )
    assert list(zip(*columns, strict=True)) == expected


@given(ensembles(), st.integers(1, 8))
def test_counts_equal_a_plain_scan(case, lag):
    labels, days, scrambled = case
    expected = np.zeros((3, 3))
    for member, at in itertools.product(labels.values, range(days.size - lag)):
        if days[at + lag] - days[at] == lag and min(member[at], member[at + lag]) >= 0:
            expected[member[at], member[at + lag]] += 1
    if not expected.any():
        with pytest.raises(ValueError, match="No two labelled snapshots"):
            scrambled.regimes.transitions(lag)
        return
    ours = scrambled.regimes.transitions(lag)
    np.testing.assert_array_equal(ours.counts, expected)
    np.testing.assert_allclose(
        (ours.probability * ours.counts.sum("next_regime")).fillna(0), expected
    )
    assert ((ours.p_value > 0) & (ours.p_value <= 1)).all()
    if lag == 1:
        np.testing.assert_allclose(ours.expected.sum("next_regime"), expected.sum(axis=1))
        assert (ours.p_value.values.diagonal() == 1).all()


@pytest.mark.parametrize("freq", ["D", "MS", "ME"])
def test_nothing_crosses_the_summer(freq):
    n = 1096 if freq == "D" else 36
    labels = daily(np.zeros(n, int), "2001-07-01", freq=freq).regimes.season("NDJF")
    spells = labels.regimes.spells()
    assert spells.length.values.tolist() == ([120, 120, 121] if freq == "D" else [4, 4, 4])
    assert spells.censored.all()
    assert labels.regimes.transitions().counts.item() == labels.size - 3


def test_the_null_is_every_order_without_equal_neighbours():
    sequence = (0, 1, 2, 0, 1, 2, 3, 0, 1)
    orders = {(0, *inner, 1) for inner in itertools.permutations(sequence[1:-1])}
    orders = np.array([order for order in orders if (np.diff(order) != 0).all()])
    counts = np.array([np.bincount(4 * o[:-1] + o[1:], minlength=16).reshape(4, 4) for o in orders])
    ours = xr.concat([daily(sequence).regimes.transitions(seed=seed) for seed in range(4)], "seed")
    np.testing.assert_allclose(ours.expected.mean("seed"), counts.mean(axis=0), atol=0.06)
    exact = (counts >= ours.counts.values[0]).mean(axis=0)
    np.testing.assert_allclose(ours.p_value.mean("seed"), exact, atol=0.04)


@pytest.mark.parametrize("make", [lambda rng, n: persistent(rng, n, (4, 3, 2, 1)), flickering])
def test_level_without_preferred_routes(make):
    rng = np.random.default_rng(0)
    p_values = np.array([make(rng, 2000).regimes.transitions().p_value for _ in range(20)])
    assert 0.005 < np.mean(p_values[:, ~np.eye(4, dtype=bool)] <= 0.05) <= 0.1


@pytest.mark.parametrize("k", [3, 4])
def test_power_on_a_planted_cycle(k):
    labels = persistent(np.random.default_rng(0), 3000, (1,) * k, onward=0.3)
    ours = labels.regimes.transitions()
    np.testing.assert_array_equal(ours.p_value < 0.02, np.roll(np.eye(k, dtype=bool), 1, axis=1))
    xr.testing.assert_identical(ours, labels.regimes.transitions())


@pytest.mark.parametrize("by", ["month", "season", "year"])
def test_occurrence_equals_a_crosstab(by):
    rng = np.random.default_rng(0)
    members = [persistent(rng, 900, (1, 1, 1, 1)) - 1 for _ in range(2)]
    labels = xr.concat(members, "member")
    table = labels.to_dataset(name="label").assign(period=labels[f"time.{by}"]).to_dataframe()
    table = table[table.label >= 0]
    expected = pd.crosstab(table.period, table.label, normalize="index")
    ours = labels.T[::-1].regimes.occurrence(by)
    np.testing.assert_allclose(ours.sel({by: expected.index.to_numpy()}), expected)


@pytest.mark.parametrize("is_masked", [False, True])
def test_a_winter_is_not_split_at_new_year(is_masked):
    year = daily(np.repeat([0, 1], 360), "2001-07-01", calendar="360_day")
    winters = year.regimes.season("NDJFM")
    ours = (winters.reindex_like(year) if is_masked else winters).regimes.occurrence("year")
    assert ours.year.values.tolist() == [2002, 2003]
    np.testing.assert_array_equal(ours, np.eye(2))


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
def test_results_reload(calendar, tmp_path):
    labels = daily(persistent(np.random.default_rng(0), 200), calendar=calendar)
    regimes = labels.expand_dims(member=["r1", "r2"]).assign_attrs(n_regimes=5).regimes
    for result in (regimes.spells(), regimes.transitions(), regimes.occurrence("season")):
        assert_reloads(result, tmp_path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x[[0, 0, 1]].regimes.spells(), "repeated values"),
        (lambda x: x.assign_coords(time=x.time.shift(time=1)).regimes.spells(), "is missing"),
        (lambda x: x.assign_coords(time=list("abcd")).regimes.spells(), "to_datetime"),
        (lambda x: x.regimes.transitions(0), "lag must be"),
        (lambda x: x.regimes.transitions(10**30), "smaller lag"),
        (lambda x: x.regimes.occurrence("week"), "by must be"),
        (lambda x: x.where(x > 5).regimes.occurrence(), "every label is -1"),
        (lambda x: x.drop_vars("time").regimes.occurrence(), "decode_cf"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call(daily([0, 1, 1, 0]))
