"""The arithmetic: arrays in, arrays out. Numba lives here alone, and nothing here knows Dask."""
