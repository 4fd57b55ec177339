"""The sum rate's algebra for the peers, on arrays of NumPy or PyTorch; `xp` is that module."""

from typing import Any


def receive(h: Any, precoder: Any) -> tuple[Any, Any, Any]:
    """Amplitudes, and each user's signal and disturbance."""
    received = h @ precoder
    power = received.real**2 + received.imag**2
    signal = power.diagonal(0, -2, -1)
    return received, signal, power.sum(-1) - signal + 1


def inverse(rows: Any, xp: Any) -> Any:
    gram = rows @ rows.conj().mT + xp.eye(rows.shape[-2], dtype=rows.dtype)
    return xp.linalg.solve(gram, rows).conj().mT


def unit(z: Any, axes: Any) -> Any:
    return z / ((z.real**2 + z.imag**2).sum(axis=axes, keepdims=True) + 1e-36) ** 0.5


def wmmse_step(h: Any, precoder: Any, xp: Any) -> Any:
    received, signal, disturbance = receive(h, precoder)
    priority = (1 + signal / disturbance) ** 0.5
    rows = unit(priority * received.diagonal(0, -2, -1).conj() / (signal + disturbance), -1)
    return unit(inverse(rows[..., None] * h, xp) * priority[..., None, :], (-2, -1))


def rate_and_slope(h: Any, precoder: Any, xp: Any) -> tuple[Any, Any]:
    """The rate in bits, and the gradient of the rate in nats with respect to the amplitudes."""
    received, signal, disturbance = receive(h, precoder)
    others = 1 - xp.eye(signal.shape[-1], dtype=signal.dtype)
    weight = 1 / (signal + disturbance)[..., None] - others / disturbance[..., None]
    return xp.log2(1 + signal / disturbance).sum(-1), 2 * weight * received
