# A Slurm cluster.
#   dkselect plan -c configs/slurm.yaml      shows the memory and the job scripts
#   dkselect submit -c configs/slurm.yaml    queues the run, and returns
data:
  path: data/features.zarr    # on a file system that the nodes share, or s3://...
k: 2..20
cluster:
  kind: slurm                 # or pbs, sge, lsf, htcondor
  workers: 2                  # jobs; with 0, the driver's job does all the work
  cores: 1                    # of each job
  memory: 2GiB                # of each job
  options:                    # for dask-jobqueue
    walltime: "01:00:00"
    # queue: normal
    # account: my-project
    # interface: ib0
    # job_script_prologue: [module load python]
  driver:                     # the job that `submit` queues; it needs little, but must last
    memory: 2GiB
    options:
      walltime: "02:00:00"
output:
  path: results/slurm
