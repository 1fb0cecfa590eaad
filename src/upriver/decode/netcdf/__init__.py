"""Reads time series from NetCDF files that follow the CF conventions."""
