"""The first pass, which checks the data and settles its scaling."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dkselect.block import Block
from dkselect.blocks import Blocks
from dkselect.config import Data
from dkselect.statistics.profile import Profile
from dkselect.statistics.sample import Lottery, Sample, draw_evenly

log = logging.getLogger(__name__)

PILOT_ROWS = 1024
FEWEST_PILOT_ROWS = 256  # Data with no more rows is all in the pilot.


class Survey(NamedTuple):
    profile: Profile  # in the scaled space
    pilot: Sample  # a small, uniform one
    warnings: list[str]


def _survey(block: Block, lottery: Lottery) -> tuple[Profile, Sample]:
    return Profile.of(block), draw_evenly(block, lottery)


def survey(blocks: Blocks, data: Data, rng: np.random.Generator) -> Survey:
    """Sets the blocks' scaling, where that depends on the data."""
    layout = blocks.layout
    log.info("Reading %s rows of %s features", f"{layout.n_rows:,}", f"{layout.n_features:,}")
    # A threshold spares each block from drawing a whole pilot, but may let too few rows in.
    threshold = 0 if blocks.dataset.weights else layout.n_rows / (2 * PILOT_ROWS)
    lottery = Lottery.seeded(rng, PILOT_ROWS, threshold if threshold > 1 else 0)
    profile, pilot = blocks.reduce(_survey, lottery)
    warnings = profile.check(blocks.dataset, data)
    if lottery.threshold and len(pilot) < FEWEST_PILOT_ROWS:
        pilot = blocks.reduce(draw_evenly, replace(lottery, threshold=0))
    if data.scale == "standard":
        blocks.scaling = profile.standard_scaling(blocks.dataset.features.is_sparse)
        profile = profile.under(blocks.scaling)
    return Survey(profile, pilot, warnings)
