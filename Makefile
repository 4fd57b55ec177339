PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
PEERS ?= build/peers
HELD_PEERS ?= build/held-peers
# Release 0.1.0, with the libraries that it pinned. Its Hydra fails on Python 3.14.
RELEASE := build/release
RELEASE_COMMIT := 9f34add
# uv finds or fetches the Python of .python-version. Where it is not installed, pip brings it.
UV := $(or $(shell command -v uv),build/uv/bin/uv)
INSTALL = $(UV) pip install --quiet --compile-bytecode --only-binary :all: --no-binary ris-jax

.PHONY: demo test lint lock install bench bench-commands bench-peers bench-pairs bench-learning figures reference check-install

demo: $(READY)
	$(BIN)/ris-jax train out=outputs/demo

# Compiling allocates all the time, and takes about 8% less on huge pages. Only glibc reads this.
test: export GLIBC_TUNABLES = glibc.malloc.hugetlb=1:glibc.malloc.top_pad=67108864
test: $(READY)
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyrefly check --python-interpreter-path $(BIN)/python
	$(BIN)/lint-imports

install: $(READY)

build/uv/bin/uv:
	$(PYTHON) -m venv build/uv
	build/uv/bin/pip install --quiet --only-binary :all: uv

$(READY): pyproject.toml requirements.lock .python-version | $(UV)
	$(UV) venv --quiet --clear $(VENV)
	$(INSTALL) --python $(VENV) --constraint requirements.lock --editable '.[dev]'
	$(BIN)/python -m compileall -q ris_jax
	touch $@

bench: bench-commands bench-peers

bench-peers: $(PEERS)/.installed $(HELD_PEERS)/.installed
	HELD_PEERS=$(HELD_PEERS)/bin/python $(PEERS)/bin/python -m scripts.bench $(foreach row,$(ROWS),'$(row)')

bench-commands: $(READY) $(RELEASE)/.installed
	$(BIN)/python -m scripts.bench.commands $(RELEASE)/.venv/bin/ris-jax $(foreach row,$(ROWS),'$(row)')

$(RELEASE)/.installed: | $(UV)
	mkdir -p $(RELEASE)
	git archive $(RELEASE_COMMIT) | tar -x -C $(RELEASE)
	$(UV) venv --quiet --clear --python '>=3.11,<3.14' $(RELEASE)/.venv
	$(UV) pip install --quiet --compile-bytecode --python $(RELEASE)/.venv \
		--constraint $(RELEASE)/requirements.lock '$(RELEASE)/[gym]'
	touch $@

bench-pairs: $(PEERS)/.installed
	$(PEERS)/bin/python -m scripts.bench.pairs

bench-learning: $(PEERS)/.installed
	$(PEERS)/bin/python -m scripts.bench.baselines_on_gym
	$(PEERS)/bin/python -m scripts.bench.learning

$(PEERS)/.installed: requirements.lock scripts/bench/requirements.txt | $(UV)
	$(UV) venv --quiet --clear $(PEERS)
	$(INSTALL) --python $(PEERS) --constraint requirements.lock \
		--requirement scripts/bench/requirements.txt --editable '.[convex]'
	touch $@

$(HELD_PEERS)/.installed: scripts/bench/requirements-held.txt | $(UV)
	$(UV) venv --quiet --clear $(HELD_PEERS)
	$(INSTALL) --python $(HELD_PEERS) --requirement $<
	touch $@

figures: $(READY)
	$(BIN)/ris-jax figure name=all budget=standard
	cp $(addprefix outputs/figures/standard/,*.png *.csv claims.md) docs/figures
	rm docs/figures/*_default.*

reference: $(READY)
	$(BIN)/python -m scripts.reference > docs/reference.md

check-install: | $(UV)
	UV=$(abspath $(UV)) scripts/check_install.sh $(CASES)

lock: | $(UV)
	$(UV) pip compile --quiet --universal --upgrade --extra dev --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml
