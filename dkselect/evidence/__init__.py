"""Closer looks at the sample, once the clusters are known."""
