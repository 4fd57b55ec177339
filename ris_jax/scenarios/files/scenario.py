"""A channel file as a scenario."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, override

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from ris_jax.environment import Inputs
from ris_jax.fields import (
    STATIC,
    Count,
    InputError,
    NoiseDbm,
    NonNegative,
    PowerDbm,
    Rule,
    Seed,
    checked,
)
from ris_jax.physics import Cascade, Channels
from ris_jax.physics.channels import AnyChannels
from ris_jax.scenarios.base import Part, Trained, draw_keys
from ris_jax.scenarios.downlink import Downlink, Draw
from ris_jax.scenarios.downlink.draws import check_snr
from ris_jax.scenarios.downlink.frames import Episode
from ris_jax.scenarios.files.contents import FIELD, Contents, read_contents
from ris_jax.scenarios.files.layout import OWN_AXES
from ris_jax.scenarios.files.readers import open_data

Share = Annotated[float, Rule("between 0 and 1", lambda value: 0 < value < 1), STATIC]


class ChannelFile(Downlink):
    """Draws from the user's own files. Sizes come from them."""

    attached: ClassVar[tuple[str, ...]] = ("_links", "_order")
    contents: ClassVar[Contents]
    """Set for each object, and not carried into compiled code."""
    weights_variable: ClassVar[str | None] = None
    unseen: ClassVar[np.ndarray | None] = None
    """The draws to score in place of the test draws, where a policy has seen some of those."""

    name: str = "file"
    path: str | tuple[str, ...] = dataclasses.field()
    power_dbm: PowerDbm = dataclasses.field()
    noise_dbm: NoiseDbm = dataclasses.field()
    uplink_power_dbm: PowerDbm | None = None
    direct: str | None = "direct"
    """``variable:axes[:conj]``, or null for no such link. Each default may be absent."""
    bs_ris: str | None = "bs_ris"
    ris_user: str | None = "ris_user"
    cascaded: str | None = "cascaded"
    """The path through each element, in place of the two hops."""
    weights: tuple[NonNegative, ...] | str | None = None  # pyrefly: ignore[bad-override]
    """A list, or the variable that holds it."""
    draws: Count | None = None
    surfaces: Count | None = None  # pyrefly: ignore[bad-override]
    elements: Count | None = None  # pyrefly: ignore[bad-override]
    antennas: Count | None = None  # pyrefly: ignore[bad-override]
    users: Count | None = None  # pyrefly: ignore[bad-override]
    split_seed: Seed | None = None
    """Decides the held-out draws. Training sets it; while it is null every draw is scored."""
    test_fraction: Share = 0.2
    validation_fraction: Share = 0.1

    @override
    def complete(self) -> dict[str, Any]:
        paths = _paths(self.path)
        contents = read_contents(paths, {link: getattr(self, link) for link in OWN_AXES})
        sizes: dict[str, int | None] = dict(contents.sizes)
        if (self.frames or 1) <= contents.sizes["frames"]:
            # Fewer frames take the start of each route.
            sizes["frames"] = self.frames or (sizes["frames"] if sizes["frames"] != 1 else None)
        for name, size in sizes.items():
            if getattr(self, name) not in (None, size):
                raise InputError(
                    f"scenario.{name}={getattr(self, name)}, but {self.path} has {size}"
                )
        order = np.arange(contents.sizes["draws"], dtype=np.int32)
        if self.split_seed is not None:
            # NumPy keeps this generator's stream fixed across versions, as stored runs need.
            np.random.RandomState(self.split_seed).shuffle(order)
        found: dict[str, Any] = {"contents": contents, "_links": contents.links, "_order": order}
        found["path"] = str(paths[0]) if len(paths) == 1 else tuple(map(str, paths))
        if isinstance(self.weights, str):
            values, where = self._vector(self.weights), f"{self.path}: {self.weights}"
            found["weights"] = checked(where, values, tuple[NonNegative, ...])
            found["weights_variable"] = self.weights
        return found | sizes

    @override
    def check(self) -> None:
        super().check()
        if self.fixed_channel:
            raise InputError("scenario.fixed_channel does not apply to a file")
        if min(self._split_counts()) < 1 and self.split_seed is not None:
            raise InputError(
                f"{self.path} has {self.draws} draw(s), too few to split into training, validation "
                "(scenario.validation_fraction) and test (scenario.test_fraction) draws"
            )
        self.check_form(self._take(np.zeros(1, int)))
        unused = self.contents.unused if self.direct else ()
        if self.weights and self.draws == self.antennas == 1:
            unused = tuple(name for name in unused if tuple(self._vector(name)) != self.weights)
        if unused:
            raise InputError(
                f"{' and '.join(unused)} in {self.path} would fit as the direct link; give "
                f"scenario.direct={unused[0]}:AXES, or scenario.direct=null if there is none"
            )

    @override
    def replace(self, **changes: Any) -> Self:
        changed = super().replace(**changes)
        same = "weights" not in changes
        return changed.carrying(weights_variable=self.weights_variable) if same else changed

    @staticmethod
    def direct_as_read(fields: Mapping[str, Any]) -> str | None:
        """A stored run's `direct`, or None if that was the default and its file has none."""
        with open_data(FIELD, _paths(fields["path"])) as data:
            absent = fields["direct"] == "direct" and not data.matches("direct")
        return None if absent else fields["direct"]

    @classmethod
    def layout_from(cls, trained: Trained, typed: Mapping[str, Any]) -> dict[str, Any]:
        """The fields of a run on files that carry over to the files that `typed` names."""
        old = trained.fields
        with open_data(FIELD, _paths(checked(FIELD, typed["path"], str | tuple[str, ...]))) as data:
            kept = {
                link: old[link]
                for link in OWN_AXES
                if link in old and (old[link] is None or data.matches(old[link].partition(":")[0]))
            }
            if "direct" not in kept and not data.matches("direct"):
                # A link that the run named is asked for, and never goes missing in silence.
                kept["direct"] = old["direct"]
        if "weights" in typed or old["weights"] is None:
            return kept
        if "weights_variable" not in trained.result and typed["path"] != old["path"]:
            raise InputError(
                f"the run has weights {old['weights']}, which may belong to its own file; give "
                "scenario.weights as a list, a variable or null"
            )
        return kept | {"weights": trained.result.get("weights_variable") or old["weights"]}

    @override
    def prepared(self, seed: int, inputs: Inputs | None = None, trains: bool = False) -> Self:
        scenario = super().prepared(seed, inputs, trains)
        # With pilots the baselines learn too.
        trains |= bool(self.pilots)
        return scenario.replace(split_seed=seed) if trains and self.split_seed is None else scenario

    @override
    def draw_count(self, requested: int | None, part: Part = "test") -> int:
        available = len(self._rows(part))
        if part == "test" and requested and requested > available:
            raise InputError(f"samples={requested}, but {self.path} has {available} test draws")
        return min(requested or available, available)

    @override
    def channels(self, key: PRNGKeyArray) -> AnyChannels:
        """One of the training draws."""
        return self.channels_of(self.any_state(key))

    @override
    def first_state(self, key: PRNGKeyArray) -> tuple[Array, Array]:
        """A training route, and its frame."""
        position = jax.random.randint(key, (), 0, self._split_counts()[0])
        return jnp.asarray(vars(self)["_order"])[position], jnp.zeros((), int)

    @override
    def any_state(self, key: PRNGKeyArray) -> tuple[Array, Array]:
        row, first = self.first_state(key)
        if not self.frames:
            return row, first
        frames = max(self.frames - self.csi_delay * (not self.pilots), 1)
        return row, jax.random.randint(jax.random.fold_in(key, 1), (), 0, frames)

    @override
    def advance(self, key: PRNGKeyArray, state: tuple[Array, Array]) -> tuple[Array, Array]:
        return state[0], state[1] + 1

    @override
    def channels_of(self, state: tuple[Array, Array]) -> AnyChannels:
        return self._take(*state)

    @override
    def problems(self, key: PRNGKeyArray, indices: np.ndarray, part: Part = "test") -> Any:
        rows = self._rows(part)[indices]
        for frame in range(self.frames or 1):
            channels = self._take(rows, frame)
            check_snr(channels, self.surface, self.power_dbm, self.noise_dbm)
        if self.frames:
            first = jnp.zeros(len(rows), int)
            return Episode((rows, first), draw_keys(key, rows), first)
        if self.csi_error == 0:
            return Draw(channels, None)
        return Draw(channels, _estimates(self, key, rows, channels))

    @override
    def chosen_methods(self, names: tuple[str, ...] | None) -> tuple[str, ...]:
        direct_alone = self.contents.present == ("direct",)
        return super().chosen_methods(("no_ris",) if names is None and direct_alone else names)

    @override
    def record(self, count: int) -> dict[str, Any]:
        record = {"links": list(self.contents.present), "weights_variable": self.weights_variable}
        if self.split_seed is None and self.unseen is None:
            return record
        training, validation, _ = self._split_counts()
        split = {"seed": self.split_seed, "training": training, "validation": validation}
        scored = {"test_draws": self._rows("test")[:count].tolist()}
        return record | {"split": (split if self.unseen is None else {}) | scored}

    def seen_marks(self) -> np.ndarray:
        """The fingerprints of the training and validation draws."""
        return self.contents.telling_marks(vars(self)["_order"][: sum(self._split_counts()[:2])])

    @override
    def for_policy(self, trained: Trained) -> tuple[Self, list[str]]:
        _, caveats = super().for_policy(trained)
        if "split_seed" not in trained.fields:
            return self, caveats
        if trained.marks is None:
            unknown = f"{trained.fields['path']} is gone, so the policy may have seen these draws"
            return self, [*caveats, unknown]
        seen = np.isin(self.contents.marks, trained.marks).any(0)
        split = ("split_seed", "test_fraction", "validation_fraction")
        as_trained = all(getattr(self, name) == trained.fields[name] for name in split)
        as_trained &= np.array_equal(self.seen_marks(), trained.marks)
        if as_trained or not seen[self._rows("test")].any():
            return self, caveats
        if seen.all():
            raise InputError(f"the policy trained on every draw of {self.path}; none is unseen")
        told = (
            f"the policy trained on {seen.sum()} of these {self.draws} draws, so only its "
            "held-out draws are scored"
        )
        return self.carrying(unseen=np.flatnonzero(~seen)), [*caveats, told]

    def _vector(self, name: str) -> np.ndarray:
        with open_data(FIELD, _paths(self.path)) as data:
            return np.atleast_1d(data.numbers("scenario.weights", name).read().squeeze())

    def _split_counts(self) -> tuple[int, int, int]:
        """Training, validation and test draws, which lie in that order in the shuffle."""
        draws = self.draws or 0
        if self.split_seed is None:
            return draws, 0, 0
        held = (self.validation_fraction, self.test_fraction)
        validation, test = (max(round(share * draws), 1) for share in held)
        return draws - validation - test, validation, test

    def _rows(self, part: Part) -> np.ndarray:
        order = vars(self)["_order"]
        if self.unseen is not None:
            return self.unseen
        if self.split_seed is None:
            return order
        _, validation, test = np.split(order, np.cumsum(self._split_counts()[:2]))
        return np.sort(test if part == "test" else validation)

    def _take(self, rows: Array | np.ndarray, frame: Array | int = 0) -> AnyChannels:
        links = vars(self)["_links"]
        form = Cascade if "cascaded" in links else Channels
        return form._make(links[name].take(rows, frame) for name in form._fields)


def _paths(path: str | tuple[str, ...]) -> list[Path]:
    if not path:
        raise InputError(f"{FIELD} is empty; give a file or a list of files")
    listed = [path] if isinstance(path, str) else path
    return list(dict.fromkeys(Path(one).expanduser().resolve() for one in listed))


@jax.jit
def _estimates(
    scenario: ChannelFile, key: PRNGKeyArray, rows: Array, true: AnyChannels
) -> AnyChannels | None:
    return jax.vmap(scenario.observed)(draw_keys(key, rows), true).estimate
