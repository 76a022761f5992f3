"""Which Dask scheduler is in force. Nothing outside this package asks."""
