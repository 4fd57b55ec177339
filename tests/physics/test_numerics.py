import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from ris_jax import physics
from ris_jax.physics.precoding import regularized_inverse


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-7), (np.float64, 4e-16)])
@pytest.mark.parametrize("reach_rad", [1e-3, 7, 10_000])
def test_phasor_is_as_accurate_as_its_precision(dtype, tolerance, reach_rad):
    angles = np.random.default_rng(0).uniform(-reach_rad, reach_rad, 20_000).astype(dtype)
    with jax.enable_x64(dtype is np.float64):
        values = np.asarray(physics.phasor(angles))
    assert values.real.dtype == dtype
    assert np.abs(values - np.exp(1j * angles.astype(np.float64))).max() < tolerance


def test_phasor_keeps_modulus_one_for_any_finite_angle_and_passes_nan_on():
    assert np.abs(physics.phasor(jnp.array([1e7, -3e20, 3e38]))) == pytest.approx(1, abs=1e-6)
    assert np.isnan(physics.phasor(jnp.nan))
    assert physics.phasor(0) == 1


def test_phasor_has_the_derivatives_of_the_exponential():
    def sine(angle):
        return physics.phasor(angle).imag

    assert jax.grad(sine)(2.0) == pytest.approx(np.cos(2), rel=1e-6)
    assert jax.grad(jax.grad(sine))(2.0) == pytest.approx(-np.sin(2), rel=1e-6)


@pytest.mark.parametrize("inner", [1, 4, 5])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ((3,), ((), (2,))),
        ((), ((), (2,))),
        ((3,), ((), ())),
        ((6, 1, 3), ((7,), (2,))),
        ((), ((7,), (2,))),
    ],
)
def test_matmul_is_numpys_for_short_and_long_sums(inner, before, after):
    random = np.random.default_rng(0)
    shapes = (*before, inner), (*after[0], inner, *after[1])
    a, b = (random.normal(size=(*shape, 2)) @ [1, 1j] for shape in shapes)
    product = physics.matmul(jnp.asarray(a), jnp.asarray(b))
    np.testing.assert_allclose(product, a @ b, atol=1e-5, strict=False)
    assert product.shape == (a @ b).shape


@pytest.mark.parametrize("generator", ["threefry2x32", "rbg"])
def test_complex_normal_has_independent_gaussian_parts(generator):
    values = np.asarray(physics.complex_normal(jax.random.key(0, impl=generator), (2, 50_000)))
    parts = np.concatenate([values.real, values.imag]) * 2**0.5
    assert min(stats.kstest(part, "norm").pvalue for part in parts) > 0.001
    for moment in (parts, parts**2):
        np.testing.assert_allclose(np.corrcoef(moment), np.eye(4), atol=0.02)


@pytest.mark.parametrize("shape", [(3, 5), (9, 3)])
@pytest.mark.parametrize("snr_db", [-40, 20, 80])
def test_mmse_beams_of_unlike_users_are_those_of_double_precision(shape, snr_db):
    h = np.random.default_rng(0).normal(size=(*shape, 2)) @ [1, 1j]
    h *= 10 ** (np.linspace(snr_db, snr_db - 40, len(h))[:, None] / 20)
    wanted = np.linalg.solve(h.conj().T @ h + np.eye(shape[1]), h.conj().T)
    found = np.asarray(regularized_inverse(jnp.asarray(h, jnp.complex64)))
    assert (np.linalg.norm(found - wanted, axis=0) < 1e-4 * np.linalg.norm(wanted, axis=0)).all()
