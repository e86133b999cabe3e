"""Tenfold inside NumPy, xarray, Dask and PyTorch."""
