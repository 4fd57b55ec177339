"""Runs a notebook's cells with its experiments checked as they stand, and then made small."""

import ast
import contextlib
from pathlib import Path
from unittest import mock

import nbformat

import ris_jax
from ris_jax.experiments.config import as_fields, configure
from ris_jax.running import Outputs

FOLDER = Path(__file__).parents[1] / "notebooks"


def read(stem):
    return nbformat.read(FOLDER / f"{stem}.ipynb", as_version=4)


def shrinking(scenario=(), agent=(), **settings):
    """Lays these fields over those of each `train`, and what applies of them over each `solve`."""
    usual = {"train": ris_jax.train, "solve": ris_jax.solve}

    def train(own, name, **given):
        outputs = Outputs.taken_from(given).fields()
        configure(own, name, **given)
        parts = as_fields("scenario", own) | dict(scenario), {"name": name} | dict(agent)
        return usual["train"](*parts, **given | outputs | settings)

    def solve(own, out, **given):
        configure(own, learns=False, **given)
        given |= {"methods": given["methods"][-1:], "samples": settings.get("samples")}
        return usual["solve"](own | dict(scenario), out=out, **given)

    return mock.patch.multiple(ris_jax, train=train, solve=solve)


def run(stem, folder, **smaller):
    """In this process, which has traced and compiled some of the programs. Returns its names."""
    names = {}
    with contextlib.chdir(folder), shrinking(**smaller):
        for cell in read(stem).cells:
            if cell.cell_type == "code":
                exec(compile(ast.Interactive(ast.parse(cell.source).body), stem, "single"), names)
    return names
