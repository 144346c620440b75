import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.regimes.lazy import metered
from tests.regimes.series import daily


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
def test_the_named_seasons_begin_on_the_21st_and_share_out_the_year(calendar):
    record = daily(np.arange(360), "2003-12-21", calendar=calendar)
    seasons = [record.regimes.season(name) for name in ("winter", "Spring", "summer", "autumn")]
    firsts = [season.time.dt.strftime("%m-%d").values[0] for season in seasons]
    assert firsts == ["12-21", "03-21", "06-21", "09-21"]
    xr.testing.assert_identical(xr.concat(seasons, "time"), record)


@pytest.mark.parametrize(
    ("name", "months"),
    [("DJF", [1, 2, 12]), ("ndjfm", [1, 2, 3, 11, 12]), ("JJAS", [6, 7, 8, 9]), ("F", [2])],
)
def test_initials(name, months):
    record = daily(np.arange(800))[::-1].rename(time="t").to_dataset(name="a")
    xr.testing.assert_identical(
        record.regimes.season(name), record.sel(t=record.t.dt.month.isin(months))
    )


@pytest.mark.parametrize("freq", ["MS", "ME"])
def test_monthly_values_do_not_depend_on_their_stamp(freq):
    assert daily(np.arange(1, 13), freq=freq).regimes.season("winter").values.tolist() == [1, 2, 3]


def test_lazy_input_stays_lazy_and_only_the_season_is_read():
    lazy, meter = metered(daily(np.ones((365, 2))), {"time": 1})
    summer = lazy.regimes.season("JJA")
    assert meter.passes == 0
    assert summer.sum().compute() == 2 * 92
    assert meter.passes == pytest.approx(92 / 365)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("J", "several months"),
        ("DFJ", "consecutive"),
        ("", "A season"),
        (3, "A season"),
        ("JJA", r"only months \[1, 2\]"),
    ],
)
def test_bad_seasons_are_explained(name, message):
    with pytest.raises(ValueError, match=message):
        daily(np.arange(40)).regimes.season(name)


def test_a_time_zone_keeps_its_own_clock():
    assert daily(np.arange(365), tz="Asia/Tokyo").regimes.season("F")[0] == 31


@pytest.mark.parametrize(
    "time",
    [
        ("time", np.arange(365.0), {"Unit": "days since 2001-1-1"}),
        pd.date_range("2001", periods=365).strftime("%Y-%m-%d").to_numpy(str),
        pd.period_range("2001-01-01", periods=365, freq="D"),
    ],
)
def test_the_advice_on_undecoded_time_works(time):
    namespace = {
        "xr": xr,
        "pd": pd,
        "ds": xr.Dataset({"a": ("time", np.ones(365))}, {"time": time}),
    }
    with pytest.raises(ValueError, match="needs dates") as caught:
        namespace["ds"].regimes.season("DJF")
    exec(re.search(r"ds\[.*\)", str(caught.value))[0], namespace)
    assert namespace["ds"].regimes.season("DJF").sizes["time"] == 90
