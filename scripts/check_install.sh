#!/usr/bin/env bash
# Installs the committed project with pip into clean environments, at the newest versions, then
# trains and solves from another folder. Arguments are PYTHON:wheel, PYTHON:git or PYTHON:source,
# where PYTHON is a version or a path. `source` is a GPU image: JAX 0.11, no Hydra, no install.
set -euo pipefail
repository=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
guo=${RIS_JAX_REFERENCE_DATA:-$repository/../shared/data}/guo2020_channels.mat
[ -f "$guo" ] || { echo "there is no $guo; set RIS_JAX_REFERENCE_DATA" >&2; exit 1; }
guo=$(realpath "$guo")
uv=${UV:-uv}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
[ $# -gt 0 ] || set -- 3.14:wheel 3.14:git 3.15:wheel 3.15:git 3.12:source
cd "$work"

for case in "$@"; do
  rm -rf venv run guo
  # pyenv hides the versions that are not selected.
  PYENV_VERSION=${case%:*} "$uv" venv --quiet --seed --python "${case%:*}" venv
  source="git+file://$repository"
  if [ "${case##*:}" = source ]; then
    git clone --quiet "$repository" tree
    "$uv" pip install --quiet --python venv 'jax==0.11.*' flax optax chex jaxtyping \
      orbax-checkpoint matplotlib pyyaml rich scipy
    PYTHONPATH=tree venv/bin/python - "$case" <<'PYTHON'
import compileall, re, sys, ris_jax
assert compileall.compile_dir("tree/ris_jax", rx=re.compile("/cli/"), quiet=1)
run = ris_jax.train(steps=6400, samples=16, methods=["ao"], out="run")
print(run, "\npassed:", sys.argv[1], run.summary["versions"])
PYTHON
    rm -rf tree
    continue
  fi
  if [ "${case##*:}" = wheel ]; then
    [ -d dist ] || venv/bin/pip wheel --quiet --no-deps --wheel-dir dist "$source"
    source=$(echo dist/*.whl)
  fi
  venv/bin/pip install --quiet --no-compile --only-binary :all: "$source"
  venv/bin/ris-jax train steps=6400 samples=16 'methods=[ao]' out=run
  venv/bin/ris-jax solve scenario=file "scenario.path=$guo" scenario.direct=Hd:kns \
    scenario.bs_ris=G:mns scenario.ris_user=Hr:kms scenario.weights=omega \
    scenario.power_dbm=30 scenario.noise_dbm=30 'methods=[ao]' out=guo
  venv/bin/python - "$case" <<'PYTHON'
import importlib.resources, math, sys, ris_jax
assert (importlib.resources.files("ris_jax") / "py.typed").is_file()
nats = ris_jax.load_result("guo").methods["ao"]["mean"] * math.log(2)
assert nats >= 0.940, nats
print("passed:", sys.argv[1], f"{nats:.4f} nats", ris_jax.load_result("run").summary["versions"])
PYTHON
done
