"""Objectives that set each user's SINR. For a fixed surface their best precoder is known.

By uplink-downlink duality its beams are the MMSE receivers of an uplink with the same SINRs, and
alternating between those and the powers converges in a few rounds (Schubert and Boche 2004).
"""

from typing import ClassVar, override

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from ris_jax.fields import Decibels, InputError
from ris_jax.objectives.base import Metric, Objective, Report
from ris_jax.physics import abs2, db_to_power, matmul, normalize, power_to_db
from ris_jax.physics.precoding import Precoder, mmse_precoder
from ris_jax.surfaces import Link

type Gains = Float[Array, "users users"]
"""The SNR at each user (row) of each beam (column), if it had the whole budget."""

SQUARINGS = 8
"""Squaring a matrix so often stands for 256 rounds of a fixed-point iteration."""
MARGIN = 1 + 1e-4
"""Targets are overshot by this factor, so that rounding leaves them met."""
LEAST, MOST = 1e-12, 1e12


class _Balanced(Objective):
    @override
    def precoder_step(self, link: Link, precoder: Precoder, report: Report) -> Precoder:
        h = link.whitened
        uplink = self.exact_powers(abs2(matmul(h, normalize(precoder, 0))).T)
        assert uplink is not None
        return mmse_precoder(h, jnp.maximum(uplink, LEAST))

    @property
    @override
    def smooth(self) -> bool:
        return True


class MaxMin(_Balanced):
    """The least user's rate."""

    metric: ClassVar[Metric] = Metric("min_rate", "bit/s/Hz")
    full_power: ClassVar[bool] = True

    name: str = "max_min"

    @override
    def value(self, report: Report) -> Array:
        return report.rates.min()

    @override
    def exact_powers(self, gains: Gains) -> Array:
        return balanced_powers(gains, 1.0)


class MinPower(_Balanced):
    """The least transmit power at which every SINR reaches its target."""

    metric: ClassVar[Metric] = Metric("power", "dBm", higher_is_better=False)

    name: str = "min_power"
    target_sinr_db: Decibels | tuple[Decibels, ...] = 10.0
    """One for all users, or one each."""

    @override
    def check_users(self, users: int) -> None:
        if isinstance(targets := self.target_sinr_db, tuple) and len(targets) != users:
            raise InputError(
                f"objective.target_sinr_db has {len(targets)} values for {users} users"
            )

    @override
    def value(self, report: Report) -> Array:
        return power_to_db(jnp.maximum(report.transmit_w, 1e-30)) + 30

    @override
    def violation(self, report: Report) -> Array:
        return jnp.log(self._targets / jnp.maximum(report.sinr, LEAST)).max()

    @override
    def exact_powers(self, gains: Gains) -> Array:
        """Out of reach, the whole budget goes to coming equally near every target."""
        needed = least_powers(gains, MARGIN * self._targets)
        return jnp.where(needed.sum() <= 1, needed, balanced_powers(gains, self._targets))

    @property
    def _targets(self) -> Array:
        return db_to_power(jnp.array(self.target_sinr_db))


def least_powers(gains: Gains, targets: ArrayLike) -> Float[Array, " users"]:
    """The powers with SINR = target: ``p = F p + u``, summed as ``Σ Fⁿ u``. Huge if there are none.

    >>> least_powers(jnp.array([[4.0, 1.0], [1.0, 4.0]]), 2.0).round(4).tolist()
    [1.0, 1.0]
    """

    def double(carry: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        powers, coupling = carry
        powers += jnp.sum(coupling * powers, 1)
        return (jnp.minimum(powers, MOST), jnp.minimum(matmul(coupling, coupling), MOST)), None

    need, cross = _coupling(gains, targets)
    start = jnp.minimum(need, MOST), jnp.minimum(need[:, None] * cross, MOST)
    return jax.lax.scan(double, start, length=SQUARINGS + 2)[0][0]


def balanced_powers(gains: Gains, targets: ArrayLike) -> Float[Array, " users"]:
    """The shares of the budget that make every SINR the same multiple of its target.

    They are the Perron vector of ``diag(target/gain) (cross gains + 1)``.

    >>> balanced_powers(jnp.diag(jnp.array([1.0, 3.0])), 1.0).round(4).tolist()
    [0.75, 0.25]
    """

    def square(matrix: Array, _: None) -> tuple[Array, None]:
        squared = matmul(matrix, matrix)
        return squared / jax.lax.stop_gradient(squared.sum()), None

    need, cross = _coupling(gains, targets)
    matrix = normalize(need[:, None] * (cross + 1))
    # Two users who limit each other would trade places for ever without the shift.
    shift = jax.lax.stop_gradient(jnp.sqrt(jnp.sum(matrix * matrix.T))) / 2
    powers = jax.lax.scan(square, matrix + shift * jnp.eye(len(matrix)), length=SQUARINGS)[0].sum(1)
    return powers / powers.sum()


def _coupling(gains: Gains, targets: ArrayLike) -> tuple[Array, Array]:
    """The power that each user needs for each unit of disturbance, and the cross gains."""
    own = jnp.eye(len(gains), dtype=bool)
    return jnp.divide(targets, jnp.maximum(jnp.diagonal(gains), LEAST)), jnp.where(own, 0, gains)
