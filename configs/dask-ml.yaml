# Centres from dask-ml's KMeans, scored by dkselect. Far slower than the default method.
data:
  path: data/features.zarr
k: 5..7
fit:
  method: dask_ml
output:
  path: results/dask-ml
