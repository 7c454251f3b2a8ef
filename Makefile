PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: lab test lint bench

lab: $(VENV)/.has-lab
	$(BIN)/jupyter lab --notebook-dir=notebooks --LabApp.default_url=/lab/tree/01_tour.ipynb $(ARGS)

test: $(VENV)/.has-test
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench
	set -e; for file in benchmarks/*_speed.py; do $(BIN)/python -m benchmarks.$$(basename $$file .py); done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installs the package with one of its extras.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
