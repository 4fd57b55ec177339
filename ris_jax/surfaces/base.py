"""What every kind of surface provides. Only `Surface.project` has no default."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, PRNGKeyArray

from ris_jax.fields import Config, forget_shortcuts
from ris_jax.physics import Hardware, abs2, normalize, random_reflection
from ris_jax.physics.channels import AnyChannels
from ris_jax.physics.numerics import largest_part
from ris_jax.physics.precoding import Precoder

type Setting = Complex[Array, "..."]
"""What all the surfaces are set to, in the shape of `Surface.shape`. All zeros is off."""


class Design(NamedTuple):
    """A precoder with total power at most 1, and the setting that the hardware gives."""

    precoder: Precoder
    reflection: Setting


class Link(NamedTuple):
    """The effective channel, and each receiver's noise as a multiple of its own; None is 1."""

    h: Complex[Array, "users antennas"]
    noise: Float[Array, " users"] | None = None

    @property
    def whitened(self) -> Complex[Array, "users antennas"]:
        """The channel that gives the same SINRs at noise 1."""
        return self.h if self.noise is None else self.h * jax.lax.rsqrt(self.noise)[:, None]


class Surface(Config):
    """A kind of surface. Its methods take one draw, scaled to unit power and noise."""

    prefix: ClassVar[str] = "surface."
    attached: ClassVar[tuple[str, ...]] = ("hardware", "budget_dbm")
    obeys: ClassVar[tuple[str, ...]] = ()
    """Which of ``bits``, ``efficiency`` and ``amplitude`` `project` takes from `hardware`."""
    needs_hops: ClassVar[bool] = False
    """Whether it reads ``bs_ris`` and ``ris_user`` apart, and so cannot serve a cascade."""
    binds_precoder: ClassVar[bool] = False
    """Whether its limits depend on the precoder."""
    hardware: ClassVar[Hardware] = Hardware()
    budget_dbm: ClassVar[ArrayLike] = 30.0
    """The power that a precoder of norm 1 stands for. A problem sets this and `hardware`."""

    name: str = "surface"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        shortcuts = ("violation", "chart", "relaxed", "reduced", "element_options")
        forget_shortcuts(cls, Surface, ("project", "link", "coefficients"), shortcuts)

    @abc.abstractmethod
    def project(self, channels: AnyChannels, precoder: Precoder, raw: Setting) -> Setting:
        """A legal setting from any numbers of its shape, smoothly. A legal one stays as it is."""

    def shape(self, surfaces: int, elements: int) -> tuple[int, ...]:
        """Of a setting."""
        return surfaces, elements

    def random(self, key: PRNGKeyArray, shape: tuple[int, int]) -> Setting:
        """Numbers that `project` makes a random setting of, for these surfaces and elements."""
        return random_reflection(key, self.shape(*shape))

    def coefficients(self, setting: Setting, users: int) -> Array:
        """What each user sees at each element: ``[surfaces, users or 1, elements]``."""
        return setting[:, None]

    def link(self, channels: AnyChannels, setting: Setting) -> Link:
        """What the base station then faces."""
        return Link(channels.through(self.coefficients(setting, len(channels.direct))))

    def violation(self, channels: AnyChannels, design: Design) -> Float[Array, ""]:
        """By what share the setting breaks a limit; at most 0 if it breaks none."""
        precoder, setting = design
        legal = self.project(channels, precoder, setting)
        return jnp.abs(legal - setting).max() / largest_part(legal)

    def output(self, channels: AnyChannels, design: Design) -> ArrayLike:
        """The power that the surfaces themselves send, as a multiple of the budget."""
        return 0.0

    def check_sizes(self, users: int, elements: int, bits: int | None) -> None:
        """Raise `InputError` if it cannot serve these."""

    def arrays(self, settings: Any) -> dict[str, Any]:
        """A setting, or several stacked, as the named arrays of ``solution.npz``."""
        return {"reflection": settings}

    def from_arrays(self, arrays: Mapping[str, Any]) -> Any:
        """The inverse of `arrays`."""
        return arrays["reflection"]

    # What follows helps solvers and policies, and never decides a score.

    def aim(self, channels: AnyChannels, beams: Array, wanted: Array) -> Setting:
        """Raw numbers from the coefficients ``[surfaces, users, elements]`` that users want.

        `beams` ``[surfaces, antennas]`` is what the base station would send to each surface.
        """
        return wanted.sum(1)

    def scaled_up(self, channels: AnyChannels, precoder: Precoder, raw: Setting) -> Setting:
        """`raw` as strong as the limits allow, where `project` would leave it weaker."""
        return raw

    def sides(self, users: int) -> tuple[int, ...] | None:
        """A number for each user, if only users with the same one see the same coefficients."""
        return None

    def reach(
        self, first: np.ndarray, second: np.ndarray, power_dbm: float, noise_dbm: float
    ) -> np.ndarray:
        """A bound on the amplitude gain to a user, from the norms of the physical hops."""
        return first * second

    def relaxed(self) -> Self:
        """The surface without its discrete choices, other than `bits`; itself if it has none."""
        return self

    def reduced(self, channels: AnyChannels) -> "Reduction | None":
        """Fewer elements that can do as much on these channels, if there are any."""
        return None

    def element_options(self, element: Array, turns: Array) -> Array | None:
        """One element's legal settings after these `turns` of phase, along a new first axis.

        None if elements cannot change one at a time.
        """
        return None

    def chart(self, channels: AnyChannels) -> "Chart":
        """The coordinates in which `ao` climbs."""
        return Chart(functools.partial(self.project, channels))


class Reduction(NamedTuple):
    """A smaller surface, its channels, and the ways from its settings and to them."""

    surface: Surface
    channels: AnyChannels
    written_out: Callable[[Setting], Setting]
    taken_in: Callable[[Setting], Setting]


@dataclasses.dataclass(frozen=True)
class Chart:
    """Projected gradient steps on the setting itself, which suit any surface."""

    project: Callable[[Precoder, Setting], Setting]

    def enter(self, design: Design) -> Array:
        """The coordinates of a legal setting near this design's."""
        return self.project(*design)

    def leave(self, point: Array) -> Setting:
        """The setting at these coordinates."""
        return point

    def slope(self, precoder: Precoder, point: Array, gradient: Setting) -> Array:
        """A step uphill, from JAX's gradient with respect to the setting. Length 1 should suit."""
        _, pull_back = jax.vjp(functools.partial(self.project, precoder), point)
        (along,) = pull_back(normalize(gradient))
        return along.conj() * jnp.sqrt(abs2(point).sum())

    def move(self, precoder: Precoder, point: Array, step: Array) -> Array:
        """The legal coordinates at the end of a step."""
        return self.project(precoder, point + step)
