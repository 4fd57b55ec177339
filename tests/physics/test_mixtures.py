import jax
import numpy as np
import pytest
import scipy.special

from ris_jax.physics import mixtures


def normal(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / np.sqrt(2)


def test_the_filter_gives_the_posterior_of_a_mixture_of_gaussians():
    rng, noise = np.random.default_rng(0), 0.3
    users, antennas, elements, kinds, probes = 2, 3, 5, 4, 6
    beam = normal(rng, antennas)
    beam /= np.linalg.norm(beam)
    signatures, means = normal(rng, kinds, elements), normal(rng, kinds) / 3
    variances, prior = rng.uniform(0.1, 0.5, kinds), rng.dirichlet(np.ones(kinds))
    mixture = mixtures.Mixture(
        beam[None],
        np.concatenate([signatures.real, signatures.imag], 1)[None],
        *(one[None, None] for one in (np.log(prior), means, variances)),
        np.array(2.0),
        np.array([0.2]),
        np.ones(1),
    )
    reflections, answers = normal(rng, probes, elements), normal(rng, probes, users, antennas)

    @jax.jit
    def filtered(mixture):
        def hear(evidence, one):
            return mixtures.hear(mixture, evidence, one[0][None, None], one[1], noise), None

        empty = mixtures.no_evidence(mixture, probes, users, 1)
        evidence, _ = jax.lax.scan(hear, empty, (reflections, answers))
        belief = mixtures.believe(mixture, evidence)
        return belief, mixtures.mean_cascade(mixture, evidence, belief)

    belief, cascaded = filtered(mixture)
    seen = np.kron(np.c_[np.ones(probes), reflections], np.eye(antennas))
    white = np.diag(np.repeat([2.0] + [0.2] * elements, antennas))
    for user in range(users):
        logs, estimates = [], []
        for signature, mean, variance in zip(signatures, means, variances, strict=True):
            shape = np.kron(np.r_[0, signature], beam)
            cross = (white + variance * np.outer(shape, shape.conj())) @ seen.conj().T
            among = seen @ cross + noise * np.eye(len(seen))
            surprise = answers[:, user].ravel() - mean * seen @ shape
            solved = np.linalg.solve(among, surprise)
            logs.append(-(surprise.conj() @ solved).real - np.linalg.slogdet(among)[1])
            estimates.append(mean * shape + cross @ solved)
        weights = scipy.special.softmax(np.log(prior) + logs)
        wanted = (weights @ np.array(estimates)).reshape(-1, antennas)
        np.testing.assert_allclose(belief.weights[0, user], weights, atol=1e-5)
        np.testing.assert_allclose(belief.direct[user], wanted[0], atol=1e-5)
        np.testing.assert_allclose(cascaded[0, user], wanted[1:], atol=1e-5)


def test_fitting_finds_a_planted_signature_whatever_its_phase():
    rng = np.random.default_rng(1)
    signature, beam = np.exp(2j * np.pi * rng.random(6)), np.array([0.6, 0.8j])

    def example(key):
        turn = jax.numpy.exp(2j * np.pi * jax.random.uniform(key))
        return np.full((1, 2), 6e-3 + 0j), 2e-3 * turn * np.outer(signature, beam)[None, None]

    mixture, unit = jax.jit(lambda key: mixtures.fit_mixture(key, example, 1))(jax.random.key(0))
    found = mixtures.whole_of(mixture.signatures)[0, 0]
    assert unit == pytest.approx(2e-3, 1e-3)
    assert abs(np.vdot(found, signature)) == pytest.approx(6, 1e-3)
    assert abs(np.vdot(mixture.beams[0], beam)) == pytest.approx(1, 1e-3)
    assert mixture.direct_variance == pytest.approx(9, 1e-3)
    assert mixture.gain_variances.item() == pytest.approx(1, 1e-2)
