"""Compiled kernels, sparse matrices, threads and Dask. Nothing here knows what a split is."""
