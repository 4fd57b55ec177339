"""Objectives that add up the users' rates."""

from typing import Annotated, ClassVar, override

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from ris_jax.fields import STATIC, InputError, Natural, NonNegative, between
from ris_jax.objectives.base import Metric, Objective, Report
from ris_jax.physics.precoding import Precoder, wmmse_step
from ris_jax.surfaces import Link


class _WithFloor(Objective):
    min_rate: Annotated[NonNegative, STATIC] = 0.0
    """What every user must get, in bit/s/Hz."""

    @override
    def violation(self, report: Report) -> ArrayLike:
        return jnp.maximum(1 - report.rates / self.min_rate, 0).sum() if self.min_rate else 0.0

    @property
    @override
    def constrained(self) -> bool:
        return self.min_rate > 0 or type(self).violation is not _WithFloor.violation


class SumRate(_WithFloor):
    """``Σ_k weight_k · rate_k``."""

    metric: ClassVar[Metric] = Metric("weighted_sum_rate", "bit/s/Hz")
    full_power: ClassVar[bool] = True

    name: str = "sum_rate"

    @override
    def value(self, report: Report) -> Array:
        return jnp.sum(report.weights * report.rates)

    @property
    @override
    def smooth(self) -> bool:
        return not self.constrained

    @override
    def precoder_step(self, link: Link, precoder: Precoder, report: Report) -> Precoder:
        return wmmse_step(link.whitened, precoder, report.weights)


class EnergyEfficiency(_WithFloor):
    """The weighted sum rate over all power drawn. Defaults follow Björnson et al. (2020)."""

    metric: ClassVar[Metric] = Metric("energy_efficiency", "bit/J/Hz")
    counts_elements: ClassVar[bool] = True

    name: str = "energy_efficiency"
    amplifier_efficiency: Annotated[float, between(1e-6, 1)] = 0.5
    static_power_w: NonNegative = 0.2
    element_power_w: NonNegative = 0.005

    @override
    def value(self, report: Report) -> Array:
        sent_w = jnp.add(report.transmit_w, report.surface_w) / self.amplifier_efficiency
        drawn_w = sent_w + self.static_power_w + self.element_power_w * report.elements
        return jnp.sum(report.weights * report.rates) / jnp.where(drawn_w > 0, drawn_w, 1)

    @property
    @override
    def smooth(self) -> bool:
        return not self.constrained


class Secrecy(Objective):
    """``Σ_k weight_k · max(0, rate_k - the best eavesdropper's rate on stream k)``.

    An eavesdropper is a row of the channel, and its column of the precoder carries jamming.
    """

    metric: ClassVar[Metric] = Metric("secrecy_rate", "bit/s/Hz")
    full_power: ClassVar[bool] = True

    name: str = "secrecy"
    eavesdroppers: tuple[Natural, ...] | None = None
    """Counted from 0; null is the last user."""

    @override
    def check_users(self, users: int) -> None:
        if max(self.eavesdroppers or (0,)) >= users:
            raise InputError(
                f"objective.eavesdroppers={list(self.eavesdroppers or ())}, but an eavesdropper is "
                f"one of the users, which are 0 to {users - 1}"
            )
        if len(set(self.served(users))) < 2:
            raise InputError(
                f"objective=secrecy needs both an eavesdropper and someone to serve among the "
                f"{users} user(s); see objective.eavesdroppers and scenario.users"
            )

    @override
    def served(self, users: int) -> tuple[bool, ...]:
        spies = (users - 1,) if self.eavesdroppers is None else self.eavesdroppers
        return tuple(user not in spies for user in range(users))

    @override
    def value(self, report: Report) -> Array:
        served = np.array(self.served(len(report.weights)))
        secret = report.rates - report.overheard[~served].max(0)
        return jnp.sum(served * report.weights * jnp.maximum(secret, 0))

    @property
    @override
    def smooth(self) -> bool:
        return len(self.eavesdroppers or (0,)) == 1
