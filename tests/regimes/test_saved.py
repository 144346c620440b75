"""Results saved by a release open whole in every later one. Never regenerate these files."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize("method", ["kmeans", "som", "infomap"])
def test_format_1_still_chains(method):
    result, data = (xr.load_dataset(SAVED / f"format1_{name}.nc") for name in (method, "data"))
    assert result.attrs["xr_regimes_format"] == 1
    np.testing.assert_array_equal(result.regimes.predict(data), result.labels)
    np.testing.assert_allclose(result.regimes.project(data).std("time"), 1, rtol=1e-4)
    assert result.regimes.silhouette(data).min() > 0.5
    assert result.regimes.stability(data, n=2).jaccard.min() > 0.5
    np.testing.assert_array_equal(result.regimes.match(data.truth).labels, data.truth)


def test_a_later_format_asks_for_an_upgrade():
    result = xr.load_dataset(SAVED / "format1_kmeans.nc").assign_attrs(xr_regimes_format=99)
    with pytest.raises(ValueError, match="upgrade"):
        result.regimes.predict(xr.load_dataset(SAVED / "format1_data.nc"))
