"""The objects of xarray and pandas, whose axes have names and labels."""
