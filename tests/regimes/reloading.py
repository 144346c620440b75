"""Saving a result in every format and reading it back."""

import xarray as xr


def assert_reloads(result, folder):
    """The result comes back identical from netCDF and from Zarr formats 2 and 3."""
    load = xr.load_dataset if isinstance(result, xr.Dataset) else xr.load_dataarray
    result.to_netcdf(folder / "result.nc")
    xr.testing.assert_identical(load(folder / "result.nc"), result)
    for version in (2, 3):
        store = folder / f"result{version}.zarr"
        result.to_zarr(store, mode="w", zarr_format=version, consolidated=False)
        xr.testing.assert_identical(load(store, engine="zarr", consolidated=False), result)
