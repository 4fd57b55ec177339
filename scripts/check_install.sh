#!/usr/bin/env bash
# Installs the committed project into clean environments, at the newest versions that each Python
# takes, and trains from another folder. Arguments are PYTHON:wheel or PYTHON:git.
set -euo pipefail
repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
[ $# -gt 0 ] || set -- python3.11:wheel python3.11:git python3.13:wheel python3.13:git
cd "$work"

for case in "$@"; do
  rm -rf venv run
  "${case%:*}" -m venv venv
  source="git+file://$repository"
  if [ "${case##*:}" = wheel ]; then
    venv/bin/pip wheel --quiet --no-deps --wheel-dir dist "$source"
    source=$(echo dist/*.whl)
  fi
  venv/bin/pip install --quiet --no-compile "$source"
  venv/bin/ris-jax train steps=6400 samples=16 'methods=[ao]' out=run
  venv/bin/python - "$case" <<'PYTHON'
import importlib.resources, sys, ris_jax
assert (importlib.resources.files("ris_jax") / "py.typed").is_file()
print("passed:", sys.argv[1], ris_jax.load_result("run").summary["versions"])
PYTHON
done
