# Worker processes on this machine, each within a memory budget.
data:
  path: data/features.zarr
k: 2..12
cluster:
  kind: local                 # listens on loopback only, with TLS
  workers: 2
  memory: 1GB                 # of each worker; data that does not fit is streamed
output:
  path: results/processes
