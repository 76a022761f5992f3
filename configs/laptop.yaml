# A 2-D Zarr array on this machine's cores. To try any file in this folder:
#   python scripts/example_data.py
#   dkselect run -c configs/laptop.yaml
data:
  path: data/features.zarr    # relative to this file
k: 2..20                      # both ends included; or [3, 5, 8]; or 10..200..10
seed: 0
criteria: all                 # by default only the quick ones: davies_bouldin,
                              # calinski_harabasz and elbow
output:
  path: results/laptop
