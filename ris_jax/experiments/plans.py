"""What a command is asked to do, worked out before anything is compiled or written."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from ris_jax.experiments.digests import MEANINGS, changed_inputs, input_digests
from ris_jax.experiments.experiment import Experiment
from ris_jax.experiments.formats import comparable
from ris_jax.scenarios.files.scenario import ChannelFile


class Plan:
    """A run is its command, its config and its inputs. `extra` is further config."""

    def __init__(
        self, command: str, experiment: Experiment, caveats: Sequence[str] = (), **extra: Any
    ) -> None:
        self.command, self.experiment, self.caveats = command, experiment, list(caveats)
        self.config = experiment.to_json() | extra
        self.inputs = input_digests(experiment)

    @functools.cached_property
    def fields(self) -> dict[str, Any]:
        """The config under dotted names."""
        return comparable(self.config)

    def mismatch(self, saved: Mapping[str, Any], old: Mapping[str, Any] | None = None) -> str:
        """What a folder with this ``config.json`` holds instead; empty if it holds this run.

        A run of other ``steps`` is the same run. `old` is its `comparable` config, if at hand.
        """
        if saved["command"] != self.command:
            return f"a {saved['command']} run"
        old, new = old or comparable(saved["config"]), self.fields
        changed = [name for name in new if old.get(name) != new[name] and name != "steps"]
        scenario = self.experiment.scenario
        if isinstance(scenario, ChannelFile) and "direct" not in scenario.contents.names:
            # The default names a variable that is not there, which is what null says too.
            both = {old.get("scenario.direct"), scenario.direct}
            changed = [n for n in changed if n != "scenario.direct" or both - {"direct", None}]
        if changed:
            told = (f"{name} was {old.get(name)}, now {new[name]}" for name in changed[:3])
            return f"another config ({'; '.join(told)})"
        other = changed_inputs(saved.get("inputs"), self.inputs)
        return f"a run on {' and '.join(MEANINGS[name] for name in other)}" if other else ""
