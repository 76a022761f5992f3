# Embeddings, whose direction matters and whose length does not.
data:
  path: data/embeddings.zarr
  scale: unit_norm
k: 2..30
output:
  path: results/embeddings
  labels: recommended
