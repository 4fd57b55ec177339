import jax
import jax.numpy as jnp
import pytest

from ris_jax.solvers.racing import race


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_only_the_leaders_go_on_however_many_climb_abreast(backend, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)

    def climb(point, effort):
        height, pace = point
        return height + effort * pace, (height + effort * pace, pace)

    # The last start leads. The one in fourth place would win if it were let into the final.
    heights = jnp.arange(14.0)
    paces = jnp.zeros(14).at[jnp.array([10, 11])].set(jnp.array([0.9, 0.5]))
    merit, (_, pace) = race(climb, (heights, paces), [(None, 1.0), (3, 10.0)])
    assert (merit, pace) == (16.5, 0.5)
