"""What every objective provides. Only `metric` and `value` have no default."""

import abc
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ris_jax.fields import Config, InputError, forget_shortcuts
from ris_jax.physics import abs2, matmul, normalize
from ris_jax.physics.precoding import Precoder, regularized_inverse
from ris_jax.physics.rates import capacity, own_and_others
from ris_jax.surfaces import Link

PENALTY = 3.0
"""A constraint that is missed wholly costs this many times the value, in `Objective.guide`."""
POWER_STEP = 4.0


class Metric(NamedTuple):
    """A quantity that a score holds."""

    name: str
    unit: str
    higher_is_better: bool = True


class Report(NamedTuple):
    """What a design achieves on one draw."""

    received: Float[Array, "users users"]
    """The power at each user (row) of each stream (column), over that user's noise."""
    weights: Float[Array, " users"]
    transmit_w: Float[ArrayLike, ""]
    budget_w: Float[ArrayLike, ""]
    surface_w: Float[ArrayLike, ""]
    """What the surfaces themselves send."""
    elements: Float[ArrayLike, ""]
    """Of all surfaces together; 0 if they are off."""
    airtime: Float[ArrayLike, ""] = 1.0
    """The share of the symbols that carry data."""

    @property
    def sinr(self) -> Float[Array, " users"]:
        """Linear."""
        signal, interference = own_and_others(self.received)
        return signal / (interference + 1)

    @property
    def rates(self) -> Float[Array, " users"]:
        """In bit/s/Hz, net of any pilots."""
        return capacity(self.sinr) * self.airtime

    @property
    def overheard(self) -> Float[Array, "users users"]:
        """The rate at which each user (row) could decode each stream (column)."""
        others = matmul(self.received, 1 - jnp.eye(len(self.received)))
        return capacity(self.received / (others + 1)) * self.airtime


class Objective(Config):
    """Rewards, solvers, refinement, model selection and scores all call this one definition."""

    prefix: ClassVar[str] = "objective."
    metric: ClassVar[Metric]
    full_power: ClassVar[bool] = False
    """Whether the best design always spends the whole budget, so that policies need not choose."""
    counts_elements: ClassVar[bool] = False
    """Whether the value charges for the elements, so that a policy's surface may be better off."""

    name: str = "objective"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        shortcuts = ("smooth", "full_power", "precoder_step", "exact_powers")
        forget_shortcuts(cls, Objective, ("value", "violation"), shortcuts)

    @abc.abstractmethod
    def value(self, report: Report) -> Float[Array, ""]:
        """The metric, differentiable almost everywhere."""

    def violation(self, report: Report) -> Float[ArrayLike, ""]:
        """By what share the design misses a constraint. Above 0 the draw is an outage."""
        return 0.0

    @property
    def constrained(self) -> bool:
        """Whether a draw can be an outage."""
        return type(self).violation is not Objective.violation

    def check_users(self, users: int) -> None:
        """Raise `InputError` if it cannot serve so many."""
        if not isinstance(getattr(self, "metric", None), Metric):
            raise InputError(f"{type(self).__name__} must define metric = Metric(name, unit)")

    def served(self, users: int) -> tuple[bool, ...]:
        """Which rows of the channel are there to be served."""
        return (True,) * users

    @property
    def smooth(self) -> bool:
        """Whether repeating `precoder_step` leads uphill, as it does where `guide` has no kink.

        If not, solvers take annealed steps on the whole design, which are slower.
        """
        return False

    def precoder_step(self, link: Link, precoder: Precoder, report: Report) -> Precoder:
        """A better precoder than the one of `report`: a gradient step, preconditioned as WMMSE is.

        With C the gradient by the received powers, and D the strongest wish in each of its rows to
        be spared, a stationary point has ``(Hᴴ D H + μ I) W = Hᴴ ((C + D) ∘ H W)``.
        """
        h, tiny = link.whitened, jnp.finfo(report.received.dtype).tiny ** 0.5
        power = jax.lax.stop_gradient(abs2(precoder).sum())
        slope, per_watt = jax.grad(
            lambda received, watt: self.guide(report._replace(received=received, transmit_w=watt)),
            (0, 1),
        )(report.received, report.transmit_w)
        gain, cost = jnp.sum(slope * report.received), -per_watt * report.transmit_w
        slope *= power / jnp.maximum(gain, 1e-3 * jnp.abs(slope * report.received).min() + tiny)
        regard = jnp.maximum(-slope, 1e-4 * jnp.abs(slope) + tiny).max(1, keepdims=True)
        wanted = (slope + regard) * jax.lax.rsqrt(regard) * matmul(h, precoder)
        beams = normalize(matmul(regularized_inverse(jnp.sqrt(regard) * h), wanted))
        # Where power has a price, it is right once a share more of it gains what it costs.
        growth = jnp.clip(gain / jnp.maximum(cost, tiny), 1 / POWER_STEP, POWER_STEP)
        return beams * jnp.sqrt(jnp.minimum(power * growth, 1))

    def exact_powers(self, gains: Float[Array, "users users"]) -> Float[Array, " users"] | None:
        """The best share of the budget for beams of norm 1 with these gains, where it is known."""
        return None

    # What follows is derived from the above.

    @property
    def sign(self) -> int:
        """1 if higher values are better, else -1."""
        return 1 if self.metric.higher_is_better else -1

    def worst(self, report: Report) -> Float[Array, ""]:
        """What an outage or an illegal design scores: the value when nobody hears anything."""
        deaf = report._replace(received=jnp.zeros_like(report.received), transmit_w=report.budget_w)
        value = jnp.asarray(self.value(deaf))
        return jnp.where(jnp.isnan(value), -self.sign * jnp.inf, value)

    def merit(self, report: Report) -> Float[Array, ""]:
        """What ranks designs. Higher is better, and an outage is below every design that is not."""
        value = self.sign * self.value(report)
        if not self.constrained:
            return value
        missed, floor = jnp.asarray(self.violation(report)), self.sign * self.worst(report)
        return jnp.where(missed > 0, jnp.nan_to_num(floor) - missed, value)

    def guide(self, report: Report) -> Float[Array, ""]:
        """What gradients and rewards follow: `merit`, with a slope in place of its cliff."""
        value = self.sign * self.value(report)
        if not self.constrained:
            return value
        weight = PENALTY * (1 + jax.lax.stop_gradient(jnp.abs(value)))
        return value - weight * jnp.maximum(self.violation(report), 0)
