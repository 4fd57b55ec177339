"""Training in SBX."""

import functools

import flax.linen as nn
import sbx

from scripts.bench.in_sb3 import learners_of

learners = functools.partial(learners_of, sbx, {"activation_fn": nn.relu})
