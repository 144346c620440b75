"""Small tables as people save them, read through pandas: the same result, or a clear refusal."""

import io
import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

CLEAN = """\
id,time,lat,lon,sst
A1,2024-03-01 00:00,60.125,-4.25,7.25
A1,2024-03-01 06:00,60.145,-4.20,7.50
A1,2024-03-01 12:00,60.165,-4.15,7.75
B2,2024-03-02 00:00,61.500,1.25,6.25
B2,2024-03-02 06:00,61.510,1.20,6.50
B2,2024-03-02 12:00,61.520,1.15,6.75
"""


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options).to_xarray().drifters.observations()


def header(line):
    return CLEAN.replace("id,time,lat,lon,sst", line)


def dates(pattern):
    return re.sub(r"(\d{4})-(\d\d)-(\d\d) (\d\d):00", pattern, CLEAN)


def second_line(line):
    return CLEAN.replace("sst\n", f"sst\n{line}\n")


DECIMAL_COMMAS = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "letter case": (header("ID,Date Time,LATITUDE,Longitude,sst"), {}),
    "units in the header": (header("id,time (UTC),lat [degrees_north],lon (°E),sst (degC)"), {}),
    "spaces": (CLEAN.replace(",", " , "), {}),
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "empty rows and column": (CLEAN.replace("\n", ",\n").replace("B2", ",,,,,\n\nB2", 1), {}),
    "ISO dates": (dates(r"\1-\2-\3T\4:00:00Z"), {}),
    "slashes": (dates(r"\1/\2/\3 \4:00"), {}),
    "time zone": (dates(r"\1-\2-\3 \4:30+00:30"), {}),
    "parsed, with a time zone": (dates(r"\1-\2-\3 \4:30+00:30"), {"parse_dates": ["time"]}),
    "day first, parsed": (dates(r"\3/\2/\1 \4:00"), {"parse_dates": ["time"], "dayfirst": True}),
    "all text": (CLEAN, {"dtype": str}),
    "categories": (CLEAN, {"dtype": {"id": "category"}}),
    "nullable": (CLEAN + "B2,,,,\n", {"dtype_backend": "numpy_nullable"}),
    "decimal commas, declared": (DECIMAL_COMMAS, {"sep": ";", "decimal": ","}),
    "units row, skipped": (second_line(",UTC,degrees_north,degrees_east,"), {"skiprows": [1]}),
    "empty cells": (CLEAN + "B2,2024-03-02 18:00,,1.1,7\nB2, ,61.5,1.1,7\n", {}),
}
REFUSED = {
    "day first": (dates(r"\3/\2/\1 \4:00"), {}, "'01/03/2024 00:00', which is not a date"),
    "month name": (dates(r"\3 Mar \1 \4:00"), {}, "pandas.to_datetime"),
    "two-digit year": (dates(r"24-\2-\3 \4:00"), {}, "year first"),
    "serial numbers": (dates(r"453\3.\4"), {}, "no usable units"),
    "dates without times": (dates(r"\1-\2-\3"), {}, "dates only"),
    "date and time apart": (dates(r"\1-\2-\3,\4:00").replace("time", "date,time"), {}, "join them"),
    "date and hour apart": (dates(r"\1-\2-\3,\4").replace("time", "date,hour"), {}, "time of day"),
    "decimal commas": (DECIMAL_COMMAS, {"sep": ";"}, 'decimal=","'),
    "semicolons": (CLEAN.replace(",", ";"), {}, "check the sep"),
    "units row": (second_line(",UTC,degrees_north,degrees_east,"), {}, r"skiprows=\[1\]"),
    "hemisphere letters": (CLEAN.replace("-4.20", "4.20W"), {}, "'4.20W', not a number"),
    "id on first rows only": (CLEAN.replace("A1,2024-03-01 06", ",2024-03-01 06"), {}, "ffill"),
    "no rows": (CLEAN.split("\n")[0], {}, "None of the 0 rows"),
}


def test_the_clean_table_is_read_right():
    obs = read(CLEAN)
    assert list(obs.id.values) == ["A1"] * 3 + ["B2"] * 3
    assert obs.time.values[4] == np.datetime64("2024-03-02T06:00")
    np.testing.assert_allclose(obs.u[[1, 4]], [0.1281, -0.1228], atol=1e-4)
    np.testing.assert_allclose(obs.v[[1, 4]], [0.1030, 0.0515], atol=1e-4)


@pytest.mark.parametrize("form", SAME)
def test_form_gives_the_clean_result_and_can_be_saved(form, tmp_path):
    text, options = SAME[form]
    obs = read(text, **options)
    xr.testing.assert_equal(obs[["u", "v"]], read(CLEAN)[["u", "v"]])
    flow = obs.drifters.cluster(3).drifters.mean_flow(extra="sst")
    assert sorted(flow.sst.values) == [6.5, 7.5]
    obs.to_netcdf(tmp_path / "obs.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "obs.nc"), obs)


@pytest.mark.parametrize("form", REFUSED)
def test_ambiguous_form_is_refused_with_its_cause(form):
    text, options, message = REFUSED[form]
    with pytest.raises(ValueError, match=message):
        read(text, **options)
