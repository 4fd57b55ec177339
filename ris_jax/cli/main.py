"""The entry point: help, and one message in place of a traceback for bad input."""

import os
import signal
import sys
import textwrap

from ris_jax.garbage import collect_rarely

COMMANDS = {
    "train": "train an agent, then score it beside the solvers on unseen draws (run=DIR goes on)",
    "solve": "run the solvers alone",
    "evaluate": "score a saved policy beside the solvers (run=DIR)",
    "explain": "draw a trained tree, and write it as rules and code (run=DIR)",
    "pattern": "draw the surfaces' beam pattern over the users, for a saved design (run=DIR)",
    "sample": "write a scenario's channel draws to channels.npz",
    "report": "gather a sweep into tables and plots (runs=DIR)",
    "figure": "rebuild a paper's figure, or all with their claims (name=NAME or name=all)",
}

USAGE = """\
usage: ris-jax COMMAND [-m] [field=value ...]

{commands}

examples:
  ris-jax train scenario=mmwave agent=td3 out=DIR
  ris-jax train -m scenario=mmwave agent=dqn bits=1,2,4
  ris-jax solve scenario=mmwave 'methods=[ao,ao_multistart]' scenario.elements=20
  ris-jax solve scenario=rician surface=star surface.mode=coupled objective=max_min
  ris-jax evaluate run=DIR scenario.power_dbm=45 out=DIR2
  ris-jax train -m seed=0,1,2 preset=gpu cluster=slurm cluster.gpus=1 out=DIR
  ris-jax report runs=DIR x=scenario.elements metric=outage 'methods=[ao]' out=DIR2
  ris-jax figure name=mmwave_bits budget=standard out=DIR

scenario: {scenarios}
agent:    {agents}
surface:  {surfaces}
objective: {objectives}
name:     {figures}
budget:   quick, standard, full
fields:   bits, seed, seeds, steps, samples, methods, designs, refine, mat, lean, preset, cluster,
          out, overwrite, tensorboard, workers,
          and FIELD under scenario., agent., surface., objective. and cluster.
options:  -m                sweep over comma-separated values, one folder for each job
          --config-dir DIR  your own config files, which win over the package's
          --show-config     print every field's resolved value and stop; --cfg job does so in YAML
          +experiment=NAME  a shipped sweep: {experiments}
"""


def main(arguments: list[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if arguments is None:
        signal.signal(signal.SIGINT, _end_at_once)
        arguments = sys.argv[1:]
        collect_rarely()
    try:
        status = _run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # A reader such as head has had enough. Python would flush, and fail, once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return status


def _run(arguments: list[str]) -> int:
    if not arguments or {"-h", "--help"} & set(arguments):
        print(_usage())
        return 0 if arguments else 2
    command, *rest = arguments
    if command not in COMMANDS:
        return _fail(f"unknown command {command!r}; choose from {', '.join(COMMANDS)}")
    # Imported late, so that help does not wait for JAX.
    from ris_jax.cli.launch import launch
    from ris_jax.fields import InputError

    try:
        launch(command, rest)
    except InputError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    return 0


def _end_at_once(*_: object) -> None:
    """Work that must be saved holds the signal back until it is.

    An exception would be mangled inside an import, and would wait for a running program.
    """
    cursor = "\x1b[?25h" * sys.stderr.isatty()
    os.write(2, f"{cursor}ris-jax: error: interrupted\n".encode())
    os._exit(130)


def _fail(message: str, status: int = 1) -> int:
    print(f"ris-jax: error: {message}", file=sys.stderr)
    return status


def _usage() -> str:
    from ris_jax.presets import preset_names

    return USAGE.format(
        commands="\n".join(f"  {name:<9} {purpose}" for name, purpose in COMMANDS.items()),
        scenarios=", ".join(preset_names("scenario")),
        agents=", ".join(preset_names("agent")),
        surfaces=", ".join(preset_names("surface")),
        objectives=", ".join(preset_names("objective")),
        experiments=", ".join(preset_names("experiment")),
        figures=f"\n{' ' * 10}".join(textwrap.wrap(", ".join(preset_names("figure")), 80)),
    )
