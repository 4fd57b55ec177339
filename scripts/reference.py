"""Prints docs/reference.md from the docstrings: ``make reference`` writes it."""

import importlib
import inspect
from collections.abc import Iterator
from typing import Any

from ris_jax.fields import Config

MODULES = "ris_jax", "ris_jax.physics", "ris_jax.solvers", "ris_jax.objectives", "ris_jax.surfaces"


def arguments(thing: Any) -> str:
    """Names alone: the types of arrays would drown them."""
    if inspect.isclass(thing) and issubclass(thing, Config):
        return ", ".join(f"{name}=" for name in thing.defaults() if name != "name")
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return "message"
    return ", ".join(
        f"**{name}" if one.kind == one.VAR_KEYWORD else name + "=" * (one.default is not one.empty)
        for name, one in inspect.signature(thing).parameters.items()
    )


def description(thing: Any) -> str:
    """Its docstring on one line, up to any example."""
    text = (inspect.getdoc(thing) or "").partition(">>>")[0]
    return " ".join(text.replace("``", "`").split()).replace("|", r"\|")


def lines() -> Iterator[str]:
    yield "# Reference\n"
    yield "`make reference` writes this page from the docstrings. `name=` has a default."
    for module in map(importlib.import_module, MODULES):
        yield f"\n## `{module.__name__}`\n\n| Name | Description |\n|---|---|"
        for name in module.__all__:
            thing = getattr(module, name)
            yield f"| `{name}({arguments(thing)})` | {description(thing)} |"


if __name__ == "__main__":
    print("\n".join(lines()))
