"""Compiled kernels, sparse matrices, threads and clusters. Nothing here knows what a split is."""
