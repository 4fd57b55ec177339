"""A channel file as a scenario."""

import dataclasses
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from ris_jax.fields import STATIC, Count, InputError, NonNegative, Rule, Seed, checked
from ris_jax.physics import Channels
from ris_jax.scenarios.base import draw_keys
from ris_jax.scenarios.downlink import Downlink, Draw, NoiseDbm, PowerDbm, check_draw_size
from ris_jax.scenarios.files.layout import Link, agreed_sizes, parse_layout, read_link
from ris_jax.scenarios.files.readers import open_data

Share = Annotated[float, Rule("between 0 and 1", lambda value: 0 < value < 1), STATIC]
SIZES = ("draws", "surfaces", "elements", "antennas", "users")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class _Contents:
    links: dict[str, Link]
    sizes: tuple[int, ...] = dataclasses.field(metadata={"static": True})


# Copies of a scenario share one reading of the file for as long as any of them lives.
_CONTENTS: weakref.WeakValueDictionary[Any, _Contents] = weakref.WeakValueDictionary()


class ChannelFile(Downlink):
    """Draws from a ``.npz`` or ``.mat`` file. Sizes come from the file."""

    attached: ClassVar[tuple[str, ...]] = ("_contents", "_order")
    replaced_by: ClassVar[tuple[str, ...]] = ("path",)

    name: str = "file"
    path: str = dataclasses.field()
    power_dbm: PowerDbm = dataclasses.field()
    noise_dbm: NoiseDbm = dataclasses.field()
    direct: str | None = "direct"
    """``variable:axes[:conj]``, or null for no direct link. The default may be absent."""
    bs_ris: str = "bs_ris"
    ris_user: str = "ris_user"
    weights: tuple[NonNegative, ...] | str | None = None  # type: ignore[assignment]
    """A list, or the variable that holds it."""
    draws: Count | None = None
    surfaces: Count | None = None  # type: ignore[assignment]
    elements: Count | None = None  # type: ignore[assignment]
    antennas: Count | None = None  # type: ignore[assignment]
    users: Count | None = None  # type: ignore[assignment]
    split_seed: Seed | None = None
    """Decides the held-out draws. Training sets it; while it is null every draw is scored."""
    test_fraction: Share = 0.2
    validation_fraction: Share = 0.1

    def complete(self) -> dict[str, Any]:
        path = Path(self.path).expanduser().resolve()
        contents = self._read(path)
        sizes = dict(zip(SIZES, contents.sizes, strict=True))
        for name, size in sizes.items():
            if getattr(self, name) not in (None, size):
                raise InputError(f"scenario.{name}={getattr(self, name)}, but {path} has {size}")
        order = np.arange(sizes["draws"], dtype=np.int32)
        if self.split_seed is not None:
            # NumPy keeps this generator's stream fixed across versions, as stored runs need.
            np.random.RandomState(self.split_seed).shuffle(order)
        found = {"path": str(path), "_contents": contents, "_order": order, **sizes}
        if isinstance(self.weights, str):
            with open_data(path) as file:
                weights = file.read("scenario.weights", self.weights).squeeze()
            where = f"{path}: {self.weights}"
            found["weights"] = checked(where, np.atleast_1d(weights), tuple[NonNegative, ...])
        return found

    def check(self) -> None:
        super().check()
        if self.fixed_channel:
            raise InputError("scenario.fixed_channel does not apply to a file")
        if min(self._split_counts()) < 1 and self.split_seed is not None:
            raise InputError(
                f"{self.path} has {self.draws} draw(s), too few to split into training, validation "
                "(scenario.validation_fraction) and test (scenario.test_fraction) draws"
            )

    def held_out(self, seed: int) -> Self:
        return self.replace(split_seed=seed) if self.split_seed is None else self

    def sample_count(self, requested: int | None) -> int:
        available = len(self._rows("test"))
        if requested and requested > available:
            raise InputError(f"samples={requested}, but {self.path} has {available} test draws")
        return requested or available

    def validation_count(self, requested: int) -> int:
        return min(requested, len(self._rows("validation")))

    def channels(self, key: PRNGKeyArray) -> Channels:
        """One of the training draws."""
        position = jax.random.randint(key, (), 0, self._split_counts()[0])
        return self._take(jnp.asarray(vars(self)["_order"])[position])

    def problems(self, key: PRNGKeyArray, indices: np.ndarray) -> Draw:
        return self._stored(key, self._rows("test")[indices])

    def validation_problems(self, key: PRNGKeyArray, indices: np.ndarray) -> Draw:
        return self._stored(key, self._rows("validation")[indices])

    def record(self, count: int) -> dict[str, Any]:
        if self.split_seed is None:
            return {}
        training, validation, _ = self._split_counts()
        split = {"seed": self.split_seed, "training": training, "validation": validation}
        return {"split": split | {"test_draws": self._rows("test")[:count].tolist()}}

    def caveats(self, trained_on: Mapping[str, Any]) -> list[str]:
        if trained_on.get("path") != self.path or trained_on["split_seed"] == self.split_seed:
            return []
        return ["the policy trained on some of these draws; omit scenario.path to score the others"]

    def _read(self, path: Path) -> _Contents:
        texts = {"bs_ris": self.bs_ris, "ris_user": self.ris_user, "direct": self.direct}
        with open_data(path) as file:
            status = path.stat()
            identity = (path, status.st_mtime_ns, status.st_size, *texts.values())
            if (known := _CONTENTS.get(identity)) is not None:
                return known
            if self.direct == "direct" and "direct" not in file.variables:
                texts["direct"] = None
            layouts = {link: parse_layout(file, link, t) for link, t in texts.items() if t}
            sizes = agreed_sizes(file, layouts)
            check_draw_size(*(sizes[name] for name in SIZES[1:]))
            links = {link: read_link(file, link, layout) for link, layout in layouts.items()}
        links.setdefault("direct", Link(np.zeros((1, sizes["users"], sizes["antennas"])), False))
        contents = _CONTENTS[identity] = _Contents(links, tuple(sizes[name] for name in SIZES))
        return contents

    def _split_counts(self) -> tuple[int, int, int]:
        """Training, validation and test draws, which lie in that order in the shuffle."""
        draws = self.draws or 0
        if self.split_seed is None:
            return draws, 0, 0
        held = (self.validation_fraction, self.test_fraction)
        validation, test = (max(round(share * draws), 1) for share in held)
        return draws - validation - test, validation, test

    def _rows(self, part: str) -> np.ndarray:
        order = vars(self)["_order"]
        if self.split_seed is None:
            return order
        _, validation, test = np.split(order, np.cumsum(self._split_counts()[:2]))
        return np.sort(test if part == "test" else validation)

    def _take(self, rows: Any) -> Channels:
        links = vars(self)["_contents"].links
        return Channels(*(links[name].take(rows) for name in Channels._fields))

    def _stored(self, key: PRNGKeyArray, rows: np.ndarray) -> Draw:
        channels = self._take(rows)
        return Draw(channels, _estimates(self, key, rows, channels))


@jax.jit
def _estimates(scenario: ChannelFile, key: PRNGKeyArray, rows: Any, true: Channels) -> Any:
    return jax.vmap(scenario.observed)(draw_keys(key, rows), true).estimate
