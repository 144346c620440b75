"""Reading labels and lining records up, as seen through jaccard."""

import numpy as np
import pytest
import xarray as xr

from tests.regimes.series import daily, persistent

LABELS = persistent(np.random.default_rng(0), 200, spell=3)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x[::-1],
        lambda x: x[np.random.default_rng(0).permutation(200)[:150]],
        lambda x: x.rename(time="valid_time"),
        lambda x: x.assign_coords(step=("time", np.arange(200))).swap_dims(time="step")[20:],
        lambda x: x.convert_calendar("standard", use_cftime=True)[20:],
        lambda x: x.assign_coords(time=x.time.astype("datetime64[s]"))[20:],
        lambda x: x.drop_vars("time"),
        lambda x: x.astype(float).chunk(time=50),
        lambda x: x.to_dataset(name="labels"),
    ],
)
def test_one_record_in_another_form_matches_itself(change):
    np.testing.assert_array_equal(LABELS.regimes.jaccard(change(LABELS)), np.eye(4))
    np.testing.assert_array_equal(change(LABELS).regimes.jaccard(LABELS), np.eye(4))


def test_members_are_matched_by_coordinate():
    ensemble = xr.concat([LABELS, 3 - LABELS], xr.DataArray(["a", "b"], dims="member"))
    other = ensemble[::-1, 30:].T.rename(member="number")
    np.testing.assert_array_equal(ensemble.regimes.jaccard(other), np.eye(4))


def test_empty_regimes_keep_their_place():
    labels = LABELS.assign_attrs(n_regimes=6)
    assert labels.where(labels != 1).regimes.jaccard(labels).values.diagonal().tolist() == [
        1,
        0,
        1,
        1,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (daily(LABELS, "2001-01-01 12:00"), r"2001-01-01 00:00:00.*2001-01-01 12:00:00"),
        (daily(LABELS, calendar="noleap"), r"in common.*noleap"),
        (LABELS.assign_coords(time=np.arange(200)), "in common"),
        (LABELS[[0, 0, 1]], "repeated values"),
        (LABELS.drop_vars("time")[1:], "Assign one"),
        (LABELS.expand_dims(member=2), "Select one member"),
        (LABELS / 2, "whole numbers"),
        (LABELS - 2, "whole numbers"),
        (LABELS.where(LABELS > 0, np.inf), "whole numbers"),
        (LABELS.astype(str), "whole numbers"),
        (LABELS * 10**9, "limit"),
        (LABELS[:0], "no series"),
        (LABELS[0], "no series"),
        (LABELS.values, "Fit first"),
        (xr.Dataset(), "Fit first"),
    ],
)
def test_bad_labels_are_explained(other, message):
    with pytest.raises((TypeError, ValueError), match=message):
        LABELS.regimes.jaccard(other)


def test_too_many_pairs_are_refused():
    many = daily(np.arange(1001))
    for call in (
        many.regimes.jaccard,
        many.regimes.agreement,
        lambda _: many.regimes.transitions(),
    ):
        with pytest.raises(ValueError, match="limit of 1,000,000 pairs"):
            call(many)
