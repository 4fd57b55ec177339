"""The downlink in batched PyTorch, on its default device. `s` is the scenario, for its numbers."""

import math
from typing import Any

import torch
from torch import Tensor

from ris_jax.solvers import alternating
from scripts.bench.peer_algebra import inverse, rate_and_slope, receive, unit, wmmse_step


def _phasor(radians: Tensor) -> Tensor:
    return torch.complex(radians.cos(), radians.sin())


def _steering(size: int, cosine: Tensor) -> Tensor:
    return _phasor(-math.pi * (torch.arange(size) - (size - 1) / 2) * cosine[..., None])


def _plane(size: int, across: Tensor, up: Tensor) -> Tensor:
    return (_steering(10, across)[..., None] * _steering(size // 10, up)[..., None, :]).flatten(-2)


def _normal(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.complex64)


def _in_disc(count: int, s: Any) -> Tensor:
    area, turn = torch.rand(2, count, s.users)
    return complex(*s.user_centre[:2]) + s.user_radius_m * area.sqrt() * _phasor(2 * math.pi * turn)


def mmwave_channels(s: Any, count: int) -> tuple[Tensor, ...]:
    def paths(distance: Tensor, losses: Tensor) -> tuple[Tensor, Tensor]:
        at_1m, exponent, spread = losses.unbind(-1)
        loss_db = at_1m + 10 * exponent * distance.log10() + spread * torch.randn(distance.shape)
        gain = _normal(*distance.shape) * 10 ** ((s.transmit_gain_dbi - loss_db) / 20)
        azimuth, elevation, far = (torch.rand(3, *distance.shape) - 0.5) * math.pi
        across, up = azimuth.sin() * (elevation / 2).cos(), (elevation / 2).sin()
        return gain[..., None] * _plane(s.elements, across, up), far

    surfaces = torch.tensor([40 + 30j, 30 + 40j])[:, None]
    losses = torch.tensor([s.line_of_sight_loss] + [s.scattered_loss] * s.scattered_paths)
    arrivals, far = paths(surfaces.abs().expand(count, 2, len(losses)), losses)
    ris_user, _ = paths((surfaces - _in_disc(count, s)[:, None]).abs(), losses[0])
    direct = torch.zeros(count, s.users, s.antennas, dtype=torch.complex64)
    return direct, arrivals.mT @ _steering(s.antennas, -far.sin()), ris_user


def rician_channels(s: Any, count: int) -> tuple[Tensor, ...]:
    def faded(sight: Tensor, factor: float, offset: Tensor, loss: tuple[float, float]) -> Tensor:
        amplitude = 10 ** (-(loss[0] + loss[1] * offset.abs().log10()) / 20) / (1 + factor) ** 0.5
        return (factor**0.5 * sight + _normal(*sight.shape)) * amplitude[..., None]

    users, surface = _in_disc(count, s), torch.tensor([complex(s.surface_positions[0][0])])
    onward, zero = (users - surface)[:, None], torch.zeros(1)
    first = _plane(s.elements, zero - 1, zero)[..., None] * _steering(s.antennas, zero)
    second = _plane(s.elements, onward.real / onward.abs(), 0 * onward.real)
    return (
        faded(zero.expand(count, s.users, s.antennas), 0.0, users, s.direct_loss),
        faded(first.expand(count, *first.shape), s.bs_ris_factor, surface, s.bs_ris_loss),
        faded(second, s.ris_user_factor, onward, s.ris_user_loss),
    )


def downlink_step(s: Any, state: Any, action: Tensor) -> Tensor:
    view, (direct, bs_ris, ris_user) = state.view, state.draw.true
    ranked = (4 * action.reshape(len(action), -1, s.users)).softmax(-1)
    shares = ranked.take_along_dim(view.user_order.argsort(1)[:, None], 2)
    mixing = shares.take_along_dim(view.surface_order.argsort(1)[..., None], 1)
    reflection = (mixing[..., None] * view.matches.profiles).sum(2, keepdim=True).sgn()
    h = direct + ((ris_user * reflection) @ bs_ris).sum(1)
    h, roots = h * 10 ** ((s.power_dbm - s.noise_dbm) / 20), shares[:, -1].sqrt()
    beams = unit(inverse(roots[..., None] * h, torch), -2)
    _, signal, disturbance = receive(h, beams * roots[:, None])
    return torch.log2(1 + signal / disturbance).sum(-1)


def _best_leap(h: Tensor, precoder: Tensor) -> tuple[Tensor, Tensor]:
    """The rate and precoder of all power to one user or of refilled beams, whichever is better."""
    _, signal, disturbance = receive(h, precoder)
    filled = unit(precoder, -2) * (signal / (signal + disturbance)).sqrt()[:, None]
    best_user = torch.eye(h.shape[1])[(h.real**2 + h.imag**2).sum(-1).argmax(-1)]
    leaps = unit(torch.stack([filled, h.mH * best_user[:, None]]), (-2, -1))
    _, signal, disturbance = receive(h, leaps)
    rate, choice = torch.log2(1 + signal / disturbance).sum(-1).max(0)
    return rate, leaps[choice, torch.arange(len(h))]


def ao(bs_ris: Any, ris_user: Any, phases: Any, rounds: int, tolerance: float) -> Any:
    """This project's algorithm with hand-written gradients. Finished draws leave the batch."""

    def visit(phases: Any, precoder: Any) -> list[Any]:
        h = (ris_user * phases[:, None]) @ bs_ris
        precoder = wmmse_step(h, precoder, torch)
        rate, slope = rate_and_slope(h, precoder, torch)
        gradient = (((slope.conj() @ precoder.mT) @ bs_ris.mT) * ris_user).sum(1)
        return [rate, phases, precoder, -(torch.sgn(gradient) * phases).imag]

    def where(mask: Any, new: Any, old: Any) -> Any:
        return torch.where(mask.reshape(-1, *[1] * (new.ndim - 1)), new, old)

    point = visit(phases, unit(inverse((ris_user * phases[:, None]) @ bs_ris / 2, torch), -2) / 2)
    step, recent, velocity = torch.ones_like(point[0]), torch.ones_like(point[0]), 0 * point[3]
    finished = []
    for _ in range(rounds):
        velocity = alternating.MOMENTUM * velocity + step[:, None] * point[3]
        tried = visit(torch.sgn(point[1] * (1 + 1j * velocity)), point[2])
        better = tried[0] > point[0]
        recent = torch.lerp(better * (1 - point[0] / tried[0]), recent, alternating.GAIN_MEMORY)
        point = [where(better, new, old) for new, old in zip(tried, point, strict=True)]
        step = step * torch.where(better, alternating.GROW, alternating.SHRINK)
        step, velocity = step.clamp(max=alternating.LONGEST_STEP), velocity * better[:, None]
        going = recent >= tolerance
        if going.float().mean() <= 0.75:
            stalled = (~going).nonzero()[:, 0]
            h = (ris_user[stalled] * point[1][stalled, None]) @ bs_ris[stalled]
            rate, leap = _best_leap(h, point[2][stalled])
            gains = rate > (1 + alternating.LEAST_LEAP) * point[0][stalled]
            again = stalled[gains]
            point[0][again], point[2][again], point[3][again] = rate[gains], leap[gains], 0
            step[again], recent[again], velocity[again], going[again] = 1, 1, 0, True
            finished.append(point[0][~going])
            state = (bs_ris, ris_user, step, recent, velocity, *point)
            bs_ris, ris_user, step, recent, velocity, *point = (part[going] for part in state)
            if not len(step):
                break
    return torch.cat([*finished, point[0]])
