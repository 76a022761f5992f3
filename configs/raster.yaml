# A raster as xarray writes it. Each pixel is a row; nodata pixels are left out and labelled -1.
data:
  path: data/scene.zarr
  array: reflectance          # not needed where the group has one variable
  features: band              # the dimension that holds the features
k: 2..12
output:
  path: results/raster
  labels: recommended         # labels.zarr, a map with the scene's coordinates
