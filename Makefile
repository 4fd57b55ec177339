PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
PEERS ?= build/peers

.PHONY: demo test lint lock install bench bench-learning figures check-install

demo: $(READY)
	$(BIN)/ris-jax train out=outputs/demo

test: $(READY)
	$(BIN)/pytest -q -n 2 --dist worksteal

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(READY)

$(READY): pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

bench: $(PEERS)/.installed
	$(PEERS)/bin/python -m scripts.bench $(ROWS)

bench-learning: $(PEERS)/.installed
	$(PEERS)/bin/python -m scripts.bench.baselines_on_gym
	$(PEERS)/bin/python -m scripts.bench.learning

$(PEERS)/.installed: requirements.lock scripts/bench/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --constraint requirements.lock \
		--requirement scripts/bench/requirements.txt --editable .
	touch $@

figures: $(READY)
	$(BIN)/ris-jax figure name=all budget=standard
	cp $(addprefix outputs/figures/standard/,*.png *.csv claims.md) docs/figures
	rm docs/figures/*_default.*

check-install:
	scripts/check_install.sh

# Pins the newest versions that the oldest supported Python can install.
lock:
	rm -rf build/lock
	python3.11 -m venv build/lock
	build/lock/bin/pip install --quiet '.[dev]'
	build/lock/bin/pip list --format=freeze --exclude ris-jax --exclude pip --exclude setuptools > requirements.lock
