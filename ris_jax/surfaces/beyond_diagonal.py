"""A surface whose elements are wired together in groups."""

import dataclasses
import functools
import math
from typing import ClassVar, override

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, PRNGKeyArray

from ris_jax.fields import Count, InputError
from ris_jax.physics import Channels, abs2, complex_normal, matmul, normalize, unit_modulus
from ris_jax.physics.channels import AnyChannels
from ris_jax.physics.precoding import Precoder
from ris_jax.surfaces.base import Chart, Design, Link, Reduction, Setting, Surface

LONGEST_MOVE = 1.0
PROBES = 4
DIAGONAL_SHARE = 0.05


class BeyondDiagonal(Surface):
    """A setting is ``[surfaces, blocks, L, L]``: symmetric unitary blocks down the diagonal."""

    obeys: ClassVar[tuple[str, ...]] = ("efficiency",)
    needs_hops: ClassVar[bool] = True

    name: str = "beyond_diagonal"
    group_size: Count | None = None
    """Consecutive elements in each block; null makes one block."""

    @override
    def check_sizes(self, users: int, elements: int, bits: int | None) -> None:
        if elements % (self.group_size or elements):
            raise InputError(
                f"surface.group_size={self.group_size} does not divide the {elements} elements"
            )

    @override
    def shape(self, surfaces: int, elements: int) -> tuple[int, ...]:
        size = self.group_size or elements
        return surfaces, elements // size, size, size

    @override
    def random(self, key: PRNGKeyArray, shape: tuple[int, int]) -> Setting:
        return complex_normal(key, self.shape(*shape))

    @override
    def project(self, channels: AnyChannels, precoder: Precoder, raw: Setting) -> Setting:
        size, blocks = raw.shape[-1], normalize(raw + raw.mT, (-2, -1))
        blocks = jnp.where(abs2(blocks).sum((-2, -1), keepdims=True) > 0, blocks, jnp.eye(size))
        return nearest_unitary(blocks, least=1e-4) * jnp.sqrt(self.hardware.efficiency)

    @override
    def link(self, channels: AnyChannels, setting: Setting) -> Link:
        assert isinstance(channels, Channels)
        passed = matmul(_grouped(channels, setting.shape[-1])[1], setting)
        return Link(channels.direct + matmul(_ungrouped(passed), channels.bs_ris).sum(0))

    @override
    def violation(self, channels: AnyChannels, design: Design) -> Array:
        blocks = design.reflection / jnp.sqrt(self.hardware.efficiency)
        # A few fixed random vectors find a block that is not unitary without forming its square.
        probes = normalize(complex_normal(jax.random.key(0), (blocks.shape[-1], PROBES)), 0)
        error = matmul(blocks.conj().mT, matmul(blocks, probes)) - probes
        return jnp.maximum(jnp.sqrt(abs2(error).sum(-2).max()), jnp.abs(blocks - blocks.mT).max())

    @override
    def aim(self, channels: AnyChannels, beams: Array, wanted: Array) -> Setting:
        assert isinstance(channels, Channels)
        shape = self.shape(*channels.surface_shape)
        incident = jax.vmap(matmul)(channels.bs_ris, beams)
        # `wanted` carries the phase that undoes the incident wave's, which a block does not need.
        leaving = jnp.sum(wanted * jnp.abs(normalize(channels.ris_user, -1)), 1)
        leaving, incident, diagonal = (
            normalize(part.reshape(shape[:3]), -1)
            for part in (leaving * unit_modulus(incident), incident, unit_modulus(wanted.sum(1)))
        )
        # One wave fixes two directions of a block; the diagonal fills in the others.
        rest = DIAGONAL_SHARE * diagonal[..., None] * jnp.eye(shape[-1])
        return leaving[..., None] * incident[..., None, :].conj() + rest

    @override
    def reduced(self, channels: AnyChannels) -> Reduction | None:
        """A block acts only on the span of its rows of ``bs_ris`` and columns of ``ris_user``."""
        assert isinstance(channels, Channels)
        size, rank = self.shape(*channels.surface_shape)[-1], sum(channels.direct.shape)
        if size <= rank:
            return None
        first, second = _grouped(channels, size)
        spanning = normalize(jnp.concatenate([first, second.mT], -1), -2)
        basis = jnp.linalg.qr(spanning)[0]
        first, second = matmul(basis.conj().mT, first), matmul(second, basis.conj())
        fewer = Channels(channels.direct, jax.lax.collapse(first, 1, 3), _ungrouped(second))

        def written_out(setting: Setting) -> Setting:
            rest = _on_the_rest(basis) * jnp.sqrt(self.hardware.efficiency)
            blocks = matmul(matmul(basis.conj(), setting), basis.conj().mT) + rest
            return jnp.where(setting.any(), blocks, 0)

        def taken_in(setting: Setting) -> Setting:
            return matmul(matmul(basis.mT, setting), basis)

        return Reduction(self.replace(group_size=rank), fewer, written_out, taken_in)

    @override
    def chart(self, channels: AnyChannels) -> Chart:
        modulus = jnp.sqrt(self.hardware.efficiency)
        return _Blocks(functools.partial(self.project, channels), modulus)


def nearest_unitary(blocks: Array, least: float) -> Array:
    """The polar factor of symmetric blocks whose singular values lie from `least` to 1.

    Newton-Schulz steps, scaled as by Chen and Chow (2014), take products alone and keep symmetry.

    >>> nearest_unitary(jnp.diag(jnp.array([0.01, 0.5j])), 0.01).diagonal().round(4).tolist()
    [(1+0j), 1j]
    """
    scales = []
    while least < 1 - 1e-6:
        scales.append(scale := math.sqrt(3 / (1 + least + least**2)))
        least = scale * least * (3 - (scale * least) ** 2) / 2

    def step(blocks: Array, scale: Array) -> tuple[Array, None]:
        blocks = scale * blocks
        return 1.5 * blocks - 0.5 * matmul(blocks, matmul(blocks.conj().mT, blocks)), None

    # Slightly short, so that rounding never takes a singular value of 1 to 0.
    damped = jnp.array([scale**0.99 for scale in scales], blocks.real.dtype)
    blocks, _ = jax.lax.scan(step, blocks, damped)
    return (blocks + blocks.mT) / 2


@dataclasses.dataclass(frozen=True)
class _Blocks(Chart):
    """A point is unitary. Short steps along its tangent need few rounds of `nearest_unitary`."""

    modulus: ArrayLike

    @override
    def enter(self, design: Design) -> Array:
        return super().enter(design) / self.modulus

    @override
    def leave(self, point: Array) -> Setting:
        return point * self.modulus

    @override
    def slope(self, precoder: Precoder, point: Array, gradient: Setting) -> Array:
        return normalize(gradient + gradient.mT, (-2, -1)).conj()

    @override
    def move(self, precoder: Precoder, point: Array, step: Array) -> Array:
        step = (step - matmul(matmul(point, step.conj()), point)) / 2
        length = abs2(step).sum((-2, -1), keepdims=True) / LONGEST_MOVE**2
        moved = point + step * jax.lax.rsqrt(jnp.maximum(length, 1))
        # Along the tangent, singular values grow from 1 to at most this.
        largest = math.hypot(1, LONGEST_MOVE)
        return nearest_unitary(moved / largest, least=1 / largest)


def _grouped(channels: Channels, size: int) -> tuple[Array, Array]:
    """The hops as ``[surfaces, blocks, size, antennas]`` and ``[..., users, size]``."""
    surfaces, users, _ = channels.ris_user.shape
    first = channels.bs_ris.reshape(surfaces, -1, size, channels.bs_ris.shape[-1])
    return first, channels.ris_user.reshape(surfaces, users, -1, size).swapaxes(1, 2)


def _ungrouped(second: Array) -> Array:
    return jax.lax.collapse(second.swapaxes(1, 2), 2)


def _on_the_rest(basis: Array) -> Array:
    """``conj(R) Rᴴ``, where the columns of R complete `basis` to a unitary matrix.

    R is the last columns of the reflection H whose first ones span `basis`. H differs from the
    identity by a term of low rank, so nothing here costs more than writing the result.
    """
    size, rank = basis.shape[-2:]
    # Turned within its span until its top block is Hermitian and negative, as a reflection needs.
    left, _, right = jnp.linalg.svd(basis[..., :rank, :])
    aligned = -matmul(basis, matmul(left, right).conj().mT)
    mirror = jnp.linalg.qr(jnp.eye(size, rank) - aligned)[0]
    # H = I - 2·mirror·mirrorᴴ, and conj(H) Hᴴ holds the wanted part beside that of `aligned`.
    twice = matmul(mirror, mirror.conj().mT)
    across = matmul(matmul(mirror.conj(), matmul(mirror.mT, mirror)), mirror.conj().mT)
    whole = jnp.eye(size) - 2 * (twice + twice.conj()) + 4 * across
    return whole - matmul(aligned.conj(), aligned.conj().mT)
