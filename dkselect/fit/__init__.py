"""Finding the centres: sample the data, search on the sample, refine on all rows."""
