"""Model-based designs. Each is written for one draw; callers `vmap`.

The downlink's solvers are exported here. They take a `Problem` and return a `Design`.
"""

from ris_jax.physics.precoding import mmse_precoder, zero_forcing
from ris_jax.solvers.ascent import Solved, Stopping
from ris_jax.solvers.estimators import Lmmse
from ris_jax.solvers.joint import ao, ao_multistart, optimise, refine
from ris_jax.solvers.listening import Heard, Listener, Sounding
from ris_jax.solvers.matching import matched, strongest_user
from ris_jax.solvers.precoders import wmmse
from ris_jax.solvers.problem import Problem
from ris_jax.solvers.relaxation import sdr
from ris_jax.solvers.unoptimised import no_ris, random_best, random_zf
from ris_jax.solvers.unoptimised import random_best as random_wmmse
from ris_jax.surfaces import Design

__all__ = [
    "Design",
    "Heard",
    "Listener",
    "Lmmse",
    "Problem",
    "Solved",
    "Sounding",
    "Stopping",
    "ao",
    "ao_multistart",
    "matched",
    "mmse_precoder",
    "no_ris",
    "optimise",
    "random_best",
    "random_wmmse",
    "random_zf",
    "refine",
    "sdr",
    "strongest_user",
    "wmmse",
    "zero_forcing",
]
