"""A network over a grid of nodes that is equivariant to permuting its rows and its columns."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from ris_jax.environment import Nodes


class EquivariantNetwork(nn.Module):
    """Layers in which each node hears its row and its column. No weight depends on their lengths.

    A node hears the mean and the maximum of each, and for each kind of tie a tie-weighted mean.

    >>> import jax
    >>> grid = Nodes(jnp.ones((2, 3, 5)), jnp.ones((2, 1, 3, 3)), jnp.ones((3, 1, 2, 2)))
    >>> EquivariantNetwork(8, 2, 4).init_with_output(jax.random.key(0), grid)[0].shape
    (2, 3, 4)
    """

    width: int
    depth: int
    outputs: int

    @nn.compact
    def __call__(self, grid: Nodes) -> Float[Array, "rows columns outputs"]:
        x = nn.Dense(self.width)(grid.nodes)
        for _ in range(self.depth):
            from_row = self._listen(x, grid.row_ties)
            from_column = self._listen(x.swapaxes(0, 1), grid.column_ties).swapaxes(0, 1)
            x += nn.Dense(self.width)(nn.silu(from_row + from_column))
        return nn.Dense(self.outputs, kernel_init=nn.initializers.zeros)(x)

    def _listen(self, x: Float[Array, "groups members width"], ties: Array) -> Array:
        """What each member learns from itself and its group."""
        pooled = jnp.concatenate([x.mean(1), x.max(1)], -1)
        # Strong ties count in full however many weak ones there are.
        weights = ties / jnp.maximum(ties.sum(-1, keepdims=True), 1)
        heard = jnp.einsum("gtij,gjw->gitw", weights, x).reshape(*x.shape[:2], -1)
        own = nn.Dense(self.width)(jnp.concatenate([x, heard], -1))
        return own + nn.Dense(self.width, use_bias=False)(pooled)[:, None]


class PooledNetwork(nn.Module):
    """Residual layers in which each node hears its row's maximum. It needs no ties."""

    depth: int

    @nn.compact
    def __call__(self, grid: Nodes) -> Float[Array, "rows columns outputs"]:
        x, width = grid.nodes, grid.nodes.shape[-1]
        for _ in range(self.depth):
            heard = nn.Dense(width, use_bias=False)(x.max(1, keepdims=True))
            x += nn.Dense(width)(nn.silu(nn.Dense(width)(x) + heard))
        return x
