"""Model-based designs. Each is written for one draw; callers `vmap`.

The weighted sum-rate solvers are exported here. They take a `Problem` and return a `Design`.
"""

from ris_jax.solvers.alternating import ao, ao_multistart, refine
from ris_jax.solvers.ascent import Stopping
from ris_jax.solvers.matching import matched
from ris_jax.solvers.precoders import mmse_precoder, wmmse, zero_forcing
from ris_jax.solvers.problem import Design, Problem
from ris_jax.solvers.unoptimised import no_ris, random_wmmse, random_zf

__all__ = [
    "Design",
    "Problem",
    "Stopping",
    "ao",
    "ao_multistart",
    "matched",
    "mmse_precoder",
    "no_ris",
    "random_wmmse",
    "random_zf",
    "refine",
    "wmmse",
    "zero_forcing",
]
