"""The problem that solvers and policies work on: the only place where a design gets its value."""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from ris_jax.objectives import Metric, Objective, Report, SumRate
from ris_jax.physics import Hardware, abs2, dbm_to_watt, matmul, normalize
from ris_jax.physics.channels import AnyChannels
from ris_jax.physics.precoding import Channel, Precoder, root
from ris_jax.surfaces import Design, Link, Passive, Surface
from ris_jax.surfaces.base import Setting

LIMIT_TOLERANCE, OUTAGE_TOLERANCE = 1e-3, 1e-4
"""The shares by which a limit may be passed, and a constraint missed, through rounding."""
ALSO_REPORTED = (
    Metric("sum_rate", "bit/s/Hz"),
    Metric("min_rate", "bit/s/Hz"),
    Metric("transmit_power", "W", higher_is_better=False),
)
OUTAGE = Metric("outage", "share", higher_is_better=False)


def metrics_of(objective: Objective) -> tuple[Metric, ...]:
    """What `Problem.score` returns besides ``violations``, with the objective's own first."""
    others = (*[OUTAGE] * objective.constrained, *ALSO_REPORTED)
    return objective.metric, *(one for one in others if one.name != objective.metric.name)


class Problem(NamedTuple):
    """One draw, with its channels scaled by `ris_jax.physics.scale_to_unit_noise`."""

    channels: AnyChannels
    weights: ArrayLike = 1.0
    """One for all users, or one each."""
    hardware: Hardware = Hardware()
    surface: Surface = Passive()
    objective: Objective = SumRate()
    power_dbm: ArrayLike = 30.0
    """The budget by which the channels were scaled."""
    hidden_elements: ArrayLike = 0
    """Those that `reduced` has left out, which still draw power."""
    airtime: ArrayLike = 1.0
    """The share of the symbols that pilots leave for data."""

    @property
    def surface_shape(self) -> tuple[int, int]:
        """Surfaces and elements."""
        return self.channels.surface_shape

    @property
    def priorities(self) -> Float[Array, " users"]:
        """Each user's weight, and 0 for one that is not there to be served."""
        return jnp.array(self.objective.served(len(self.channels.direct)), float) * self.weights

    @property
    def mounted(self) -> Surface:
        """The surface, knowing this problem's hardware and budget."""
        return self.surface.carrying(hardware=self.hardware, budget_dbm=self.power_dbm)

    def link(self, setting: Setting) -> Link:
        """The effective channel and noise at this setting."""
        return self.mounted.link(self.channels, setting)

    def report(self, design: Design, link: Link | None = None) -> Report:
        """The rates and watts of a design, whose `link` may be given if it is at hand."""
        h, budget_w = (link or self.link(design.reflection)).whitened, dbm_to_watt(self.power_dbm)
        elements = self.hidden_elements + math.prod(self.surface_shape)
        return Report(
            abs2(matmul(h, design.precoder)),
            jnp.broadcast_to(jnp.asarray(self.weights, budget_w.dtype), len(h)),
            budget_w * abs2(design.precoder).sum(),
            budget_w,
            budget_w * self.mounted.output(self.channels, design),
            jnp.where(jnp.any(design.reflection), 1.0 * elements, 0),
            self.airtime,
        )

    def rate(self, design: Design) -> Float[Array, ""]:
        """The weighted sum rate in bit/s/Hz, whatever the objective."""
        return SumRate().value(self.report(design))

    def merit(self, design: Design) -> Float[Array, ""]:
        """`Objective.merit`: higher is better. It takes the design to be legal."""
        return self.objective.merit(self.report(design))

    def violation(self, design: Design) -> Float[Array, ""]:
        """By what share the design breaks the power budget or a limit of the surface."""
        by_surface = self.mounted.violation(self.channels, design)
        off = ~jnp.any(design.reflection)
        return jnp.maximum(abs2(design.precoder).sum() - 1, jnp.where(off, 0, by_surface))

    def score(self, design: Design) -> dict[str, Array]:
        """Each of `metrics_of` the objective, and ``violations``: whether a limit is broken.

        Such a design counts as one that spends the budget and reaches nobody.
        """
        finite = jnp.isfinite(design.precoder).all() & jnp.isfinite(design.reflection).all()
        legal, objective = finite & (self.violation(design) <= LIMIT_TOLERANCE), self.objective
        report = self.report(design)
        report = report._replace(
            received=jnp.where(legal, report.received, 0),
            transmit_w=jnp.where(legal, report.transmit_w, report.budget_w),
            surface_w=jnp.where(legal, report.surface_w, 0),
        )
        met = legal & (jnp.asarray(objective.violation(report)) <= OUTAGE_TOLERANCE)
        rates = report.rates[np.array(objective.served(len(report.rates)))]
        scores = {
            "outage": 1.0 - met,
            "sum_rate": rates.sum(),
            "min_rate": rates.min(),
            "transmit_power": jnp.asarray(report.transmit_w),
            objective.metric.name: jnp.where(met, objective.value(report), objective.worst(report)),
        }
        return {one.name: scores[one.name] for one in metrics_of(objective)} | {
            "violations": ~legal
        }

    # What follows builds legal designs.

    def project(self, precoder: Precoder, raw: Setting) -> Setting:
        """A legal setting from any numbers of its shape."""
        return self.mounted.project(self.channels, precoder, raw)

    def allocate(self, link: Link, precoder: Precoder) -> Precoder:
        """The same beams with the objective's best powers, where those are known."""
        beams = normalize(precoder, 0)
        powers = self.objective.exact_powers(abs2(matmul(link.whitened, beams)))
        return precoder if powers is None else beams * root(powers)

    def completed(
        self, raw: Setting, precode: Callable[[Channel], Precoder], drive: ArrayLike | None = None
    ) -> Design:
        """A legal design from raw numbers for the surface, and a rule for its beams.

        With `drive`, a surface that sends power of its own uses that share of its limit.
        """
        if not self.surface.binds_precoder:
            setting = self.project(self.spread_precoder, raw)
            link = self.link(setting)
            return Design(self.allocate(link, precode(link.whitened)), setting)
        precoder = precode(self.link(raw).whitened)
        if drive is not None:
            raw = self.mounted.scaled_up(self.channels, precoder, raw) * jnp.sqrt(drive)
        setting = self.project(precoder, raw)
        allocated = self.allocate(self.link(setting), precoder)
        if allocated is precoder:
            return Design(precoder, setting)
        return Design(allocated, self.project(allocated, setting))

    @property
    def spread_precoder(self) -> Precoder:
        """Full power in no particular direction: a stand-in before the beams are known."""
        direct = self.channels.direct
        users, antennas = direct.shape
        return normalize(jnp.eye(antennas, users, dtype=jnp.result_type(direct, 1j)))

    def continuous(self) -> Self:
        """This problem with any phase available."""
        return self._replace(hardware=dataclasses.replace(self.hardware, bits=None))

    def relaxed(self) -> Self:
        """This problem without any discrete choice."""
        return self.continuous()._replace(surface=self.surface.relaxed())

    def reduced(self) -> tuple[Self, Callable[[Design], Design]]:
        """The smallest problem with the same best value, and the way back from its designs."""
        if (smaller := self.mounted.reduced(self.channels)) is None:
            return self, lambda design: design
        left_out = math.prod(self.surface_shape) - math.prod(smaller.channels.surface_shape)
        problem = self._replace(
            channels=smaller.channels, surface=smaller.surface, hidden_elements=left_out
        )
        return problem, lambda design: Design(design.precoder, smaller.written_out(design[1]))
