import jax
import jax.numpy as jnp
import numpy as np

from ris_jax.physics import air_to_ground as air


def test_line_of_sight_takes_degrees():
    expected = [0.021873, 0.099714, 0.354251, 0.730979, 0.967692, 0.999975]
    degrees = jnp.array([0.0, 10, 20, 30, 45, 90])
    np.testing.assert_allclose(air.los_probability(degrees), expected, atol=1e-6)


def test_an_aimed_surface_has_the_pattern_of_a_uniform_line():
    elements, aim, misses = 13, 0.4, np.array([0.01, 0.1, 2 / 13, 0.7])
    gain = jax.jit(air.array_gain)(air.phase_ramp(elements, jnp.array(-aim)), aim + misses)
    expected = (np.sin(np.pi * elements * misses / 2) / np.sin(np.pi * misses / 2)) ** 2
    np.testing.assert_allclose(gain, expected, rtol=1e-4, atol=1e-6)


def test_gain_and_gradient_are_finite_overhead_and_inside_the_surface():
    ground, surface = jnp.zeros(3), jnp.array([0.0, 0.0, 50.0])

    def gain(uav):
        visible = air.los_probability(air.elevation_deg(uav, ground))
        return air.air_to_ground_gain(uav, ground, surface, 1e4, visible, 1e-3)

    value, gradient = jax.jit(jax.value_and_grad(gain))(surface)
    np.testing.assert_allclose(value, 1e-3 / 50**2 * (0.999975 + 10 * 0.000025), rtol=1e-4)
    assert np.isfinite(gradient).all()
