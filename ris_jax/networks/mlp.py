"""Fully connected networks."""

from typing import Literal

import flax.linen as nn
from jaxtyping import Array

Activation = Literal["relu", "tanh", "silu"]
Normalization = Literal["none", "layer", "batch"]


class MLP(nn.Module):
    """Dense layers, each normalised if asked and then activated, and a linear output.

    With ``normalization="batch"`` the running statistics are the collection ``batch_stats``,
    which a call with ``training=True`` updates.

    >>> import jax
    >>> x = jax.numpy.ones(3)
    >>> MLP((8,), 2).init_with_output(jax.random.key(0), x)[0].shape
    (2,)
    """

    hidden: tuple[int, ...]
    outputs: int
    activation: Activation = "relu"
    normalization: Normalization = "none"
    output_scale: float = 1.0
    """Scales the output layer's first weights; a small value starts every output near 0."""

    @nn.compact
    def __call__(self, x: Array, training: bool = False) -> Array:
        for width in self.hidden:
            x = nn.Dense(width)(x)
            if self.normalization == "layer":
                x = nn.LayerNorm()(x)
            elif self.normalization == "batch":
                x = nn.BatchNorm(use_running_average=not training)(x)
            x = getattr(nn, self.activation)(x)
        start = nn.initializers.variance_scaling(self.output_scale**2, "fan_in", "uniform")
        return nn.Dense(self.outputs, kernel_init=start)(x)
