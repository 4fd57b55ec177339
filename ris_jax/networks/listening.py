"""A policy with memory: it chooses each probe from the answers so far, and then a design.

Its memory is the evidence for a mixture that was fitted to training draws. A network reads the
posterior, and says whom to aim at and what pattern to add. No weight depends on the users' order,
their number or the number of probes. Where users move, a learned Markov chain over the mixture
carries the posterior into the next frame.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Briefing, Guess, Nodes, Strategy
from ris_jax.physics import mixtures
from ris_jax.physics.mixtures import Belief, Evidence, Links, Mixture
from ris_jax.physics.numerics import abs2, normalize

OUTPUTS = 12
"""For each node: its logit and three weights, for a probe and for the design; `Guess.settings`."""
DAMPING, LAST_DAMPING = 0.03, 1e-3
"""For a probe and for the design; see `_damped`."""
LAST_PATTERN, PATTERN_PACE = 0.2, 2.0
"""The free pattern's weight in the design, and how much faster than the rest it learns."""
SHARPNESS, CHAIN_LOGITS, CHAIN_PACE = (15.0, 10.0, 0.0), (0.0, 0.0, -8.5), 4.0
"""At first, the chain's three steps, from a short one to a jump, and their weights."""
DECISIVENESS = (2.5, 20.0)
"""Where users move, how sharply a probe and the design at first favour the best of them."""


class Layout(NamedTuple):
    """`trunk` maps `Nodes` of `width` features to as many values at each."""

    trunk: nn.Module
    width: int
    signatures: int
    probes: int
    views: int
    bound: float
    """On the gradient by one probe of one draw."""
    moving: bool


def initial_weights(
    key: PRNGKeyArray, layout: Layout, briefing: Briefing, example: Callable[[PRNGKeyArray], Links]
) -> dict[str, Any]:
    """``params`` to train, and a ``prior`` that stays as it is fitted here."""
    prior_key, key = jax.random.split(key)
    mixture, unit = mixtures.fit_mixture(prior_key, example, layout.signatures, layout.moving)
    prior = mixture._asdict() | {"unit": unit / briefing.gain}
    module = _module(layout, prior, briefing)
    return {"prior": prior, **module.init(key, method=lambda own: own.probe(own.start()))}


def strategy(layout: Layout, weights: Mapping[str, Any], briefing: Briefing) -> Strategy[Evidence]:
    """The policy with these weights."""
    module, params = _module(layout, weights["prior"], briefing), {"params": weights["params"]}

    def step(name: str) -> Any:
        return functools.partial(module.apply, params, method=name)

    own = Strategy(step("start"), step("probe"), step("hear"), step("decide"))
    if not layout.moving:
        return own
    return own._replace(age=functools.partial(step("age"), step("transitions")()))


def _module(layout: Layout, prior: Mapping[str, Array], briefing: Briefing) -> "_Listening":
    mixture = Mixture(*(prior[name] for name in Mixture._fields))
    sizes = layout.width, layout.probes, layout.views, layout.bound, layout.moving
    return _Listening(layout.trunk, *sizes, mixture, prior["unit"], briefing)


class _Listening(nn.Module):
    trunk: nn.Module
    width: int
    probes: int
    views: int
    bound: float
    moving: bool
    mixture: Mixture
    unit: Array
    """Of the mixture, as a physical channel."""
    briefing: Briefing

    def setup(self) -> None:
        """Like signatures start with like embeddings."""
        surfaces, _, parts = (signatures := self.mixture.signatures).shape
        normal = nn.initializers.normal
        self.embedding = self.param(
            "embedding",
            lambda key: signatures @ normal((parts / 2) ** -0.5)(key, (parts, self.width)),
        )
        self.patterns = self.param(
            "patterns", normal(0.002 if self.moving else 0.015), (surfaces, self.width, parts)
        )
        # Logarithms of factors on the three variances and the noise, and how fast trust fades.
        self.calibration = self.param("calibration", nn.initializers.zeros, (5,))
        self.head = nn.Dense(OUTPUTS + self.moving, kernel_init=nn.initializers.zeros)
        self.read, self.norm = nn.Dense(self.width), nn.LayerNorm()
        if self.moving:
            self.chain = self.param("chain", nn.initializers.zeros, (2, len(SHARPNESS)))
            self.decisiveness = self.param("decisiveness", nn.initializers.zeros, (2,))

    def start(self) -> Evidence:
        """The memory before any probe."""
        users = len(self.briefing.priorities)
        return mixtures.no_evidence(self.mixture, self.probes, users, self.views, self.moving)

    def transitions(self) -> Array:
        """The chance of each signature in the next frame, given this frame's."""
        wider, likelier = CHAIN_PACE * self.chain
        sharpness = (jnp.array(SHARPNESS) * jnp.exp(-wider))[:, None, None, None]
        steps = jax.nn.softmax(
            self.mixture.log_weights + sharpness * mixtures.likeness(self.mixture)
        )
        return jnp.tensordot(jax.nn.softmax(likelier + jnp.array(CHAIN_LOGITS)), steps, 1)

    def age(self, transitions: Array, evidence: Evidence) -> Evidence:
        """The memory at the start of the next frame."""
        return mixtures.next_frame(evidence, self._believe(evidence).weights, transitions)

    def probe(self, evidence: Evidence) -> Array:
        """What each user wants of each element."""
        belief, (aims, settings, pattern) = self._think(evidence)
        shares, real, imaginary, doubt = jnp.split(aims, 4, -1)
        weights = jax.lax.stop_gradient(belief.weights)
        # Where users move, a probe must also light the unlikely, or a lost user stays lost.
        breadth = jax.nn.sigmoid(settings[..., :1] - 1.7) if self.moving else None
        roots = (
            jnp.sqrt(weights) if breadth is None else normalize((weights + 1e-20) ** breadth, -1)
        )
        sizes = shares * (1 + doubt) * roots
        earlier = 0 if evidence.frame is None else evidence.frame * self.probes
        key = jax.random.fold_in(jax.random.key(0), earlier + evidence.sent)
        pattern += mixtures.doubt(key, self.mixture, sizes.sum(1, keepdims=True))
        wanted = shares * (jax.lax.complex(real, imaginary) * belief.means.conj() + pattern)
        # Opposite signs tell a repeated beam from the direct link.
        return _bounded(self.bound, _damped(wanted, DAMPING)) * (1 - 2 * (evidence.sent % 2))

    def hear(self, evidence: Evidence, coefficients: Array, answer: Array) -> Evidence:
        """The memory after one more answer."""
        noise = self.briefing.noise / self._scale**2 * jnp.exp(self.calibration[3])
        return mixtures.hear(self._prior, evidence, coefficients, answer * (1 / self._scale), noise)

    def decide(self, evidence: Evidence) -> Guess:
        """What the design is made of."""
        belief, (aims, settings, pattern) = self._think(evidence)
        cascaded = mixtures.mean_cascade(self._prior, evidence, belief)
        # The beam that suits each user's estimate, by a step of power iteration.
        held = jax.lax.stop_gradient(cascaded)
        gains = jnp.sum(held * self.mixture.beams.conj()[:, None, None], -1, keepdims=True)
        beams = normalize(jnp.sum(held * gains.conj(), 2), -1).conj()
        turn = _soft_phase(jnp.sum(belief.direct * beams, -1) / self._direct_size)
        # With no direct link to line up with, any phase does.
        usual = jnp.where(self.moving & (self.mixture.direct_variance < 1e-6), 1, 1e-3)
        turn = jax.lax.complex(aims[..., 1] + usual, aims[..., 2]) + (1 + aims[..., 3]) * turn
        matched = turn[..., None] * jnp.sum(cascaded * beams[:, :, None], -1).conj()
        wanted = _damped(aims[..., :1] * (matched + LAST_PATTERN * pattern), LAST_DAMPING)
        return Guess(
            _bounded(3 * self.bound, wanted),
            belief.direct * self._scale,
            cascaded * self._scale,
            settings.mean(0),
        )

    def _believe(self, evidence: Evidence) -> Belief:
        # The mixture is no exact model, so long evidence counts for less than it claims.
        trust = (1.0 + evidence.sent) ** -(self.calibration[4] + 0.1)
        return mixtures.believe(self._prior, evidence, trust)

    def _think(self, evidence: Evidence) -> tuple[Belief, tuple[Array, Array, Array]]:
        belief, done, left = self._believe(evidence), evidence.sent, self.probes - evidence.sent
        known, priorities = abs2(belief.means).mean(-1), self.briefing.priorities
        direct = belief.direct * (1 / self._direct_size)
        features = [
            jnp.log(known + 0.05),
            2 * jnp.log(belief.powers + 0.05),
            2 * known / (belief.powers + 1e-6) - 1,
            2 * jnp.log(abs2(direct).mean(1) + 0.2),
            jnp.sqrt(abs2(mixtures.along(self.mixture.beams, direct)) + 1e-3) - 1,
            priorities - 1,
            2.0 * (done == 0),
            2.0 * (left == 0),
            2 / (1 + left),
            2 / (1 + done),
        ]
        if self.moving:
            # An unknown phase hides from `known` how well the direction is known.
            features.append(jnp.log(jnp.sum(belief.weights**2, -1)) / 2 + 1)
        nodes = belief.weights @ self.embedding
        nodes += self.read(jnp.stack(jnp.broadcast_arrays(*features), -1))
        surfaces, users, _ = nodes.shape
        untied = jnp.zeros((surfaces, 0, users, users)), jnp.zeros((users, 0, surfaces, surfaces))
        nodes = self.norm(self.trunk(Nodes(nodes, *untied)))
        for_probe, for_design, settings, breadth = jnp.split(self.head(nodes), [4, 8, OUTPUTS], -1)
        settings = jnp.where(left == 0, settings, breadth) if self.moving else settings
        aims = jnp.where(left == 0, for_design, for_probe)
        # Probes go to whoever may be strong, and the design to whoever is also known.
        worth = features[1] + jnp.where(left == 0, features[0], features[1])
        if self.moving:
            worth *= (jnp.array(DECISIVENESS) * jnp.exp(CHAIN_PACE * self.decisiveness))[
                1 * (left == 0)
            ]
        shares = jax.nn.softmax(aims[..., 0] + worth + jnp.log(priorities + 1e-3))
        pooled = jnp.sum(shares[..., None] * nodes, 1, keepdims=True)
        pattern = mixtures.whole_of(PATTERN_PACE * pooled @ self.patterns)
        return belief, (aims.at[..., 0].set(shares), settings, pattern)

    @property
    def _scale(self) -> Array:
        return self.unit * self.briefing.gain

    @property
    def _direct_size(self) -> Array:
        return jnp.sqrt(self.mixture.direct_variance + 1e-2)

    @property
    def _prior(self) -> Mixture:
        gain, direct, scatter = jnp.exp(self.calibration[:3])
        return self.mixture._replace(
            gain_variances=gain * self.mixture.gain_variances,
            direct_variance=direct * self.mixture.direct_variance,
            scatter_variances=scatter * self.mixture.scatter_variances,
        )


def _soft_phase(z: Array) -> Array:
    return z * jax.lax.rsqrt(abs2(z) + 3e-3)


def _damped(wanted: Array, damping: float) -> Array:
    """The same values, with less gradient where they nearly cancel and the phase would swing."""
    held = jax.lax.stop_gradient(wanted)
    power = abs2(held.sum(1, keepdims=True))
    return held + (wanted - held) * (power / (power + damping * power.mean() + 1e-30))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _bounded(bound: float, values: Array) -> Array:
    """The same values. Their gradient is clipped, or rare draws would decide every update."""
    return values


_bounded.defvjp(
    lambda bound, values: (values, None),
    lambda bound, _, slope: (slope * jnp.minimum(1, bound * jax.lax.rsqrt(abs2(slope).sum())),),
)
