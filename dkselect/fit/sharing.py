"""Nearby k find many of the same clusters. Given one centre each, a pass has less to multiply."""

from dataclasses import replace

import numpy as np

from dkselect.fit.refine import Fits
from dkselect.kernels.stack import Stack
from dkselect.kernels.twins import find_twins

# Of the rows' mean square about their centres. The sample's noise is about as large, and the
# inertia is that about the clusters' means, which so small a shift hardly changes.
_MOST_SHIFT = 3e-4


def share_centers(fits: Fits, weight: float) -> Fits:
    """Replace each centre by that of a smaller k, if one is very near. `weight` is the data's."""
    stack = Stack([fit.centers for fit in fits.values()])
    limits = np.array([_MOST_SHIFT * fit.inertia / weight for fit in fits.values()])
    shared = stack.split(stack.centers[find_twins(stack.padded, stack.bounds, limits)])
    return {k: replace(fits[k], centers=each) for k, each in zip(fits, shared, strict=True)}
