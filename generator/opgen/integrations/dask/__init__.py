"""Ops on Dask arrays: a call becomes one blockwise layer, whose tasks are ordinary calls."""
