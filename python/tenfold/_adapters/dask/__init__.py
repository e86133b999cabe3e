"""Dask's arrays. Only a caller who has one is known to have Dask, which these modules import."""
