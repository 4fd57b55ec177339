"""A base station that serves users through surfaces, and the ways in which an agent sees that."""

from ris_jax.scenarios.downlink.draws import Draw
from ris_jax.scenarios.downlink.equivariant import Equivariant
from ris_jax.scenarios.downlink.formulation import Formulation
from ris_jax.scenarios.downlink.paper import Paper
from ris_jax.scenarios.downlink.scenario import Downlink
from ris_jax.scenarios.downlink.structured import Structured

__all__ = ["Downlink", "Draw", "Equivariant", "Formulation", "Paper", "Structured"]
