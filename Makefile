PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EXTENSIONS := $(VENV)/share/jupyter/labextensions

.PHONY: lab test lint bench panel lint-panel

lab: $(VENV)/.has-lab panel
	$(BIN)/jupyter lab --notebook-dir=notebooks --LabApp.default_url=/lab/tree/01_tour.ipynb $(ARGS)

test: $(VENV)/.has-test panel
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)

lint: $(VENV)/.has-lint lint-panel
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.has-bench panel
	set -e; for file in benchmarks/*_speed.py; do $(BIN)/python -m benchmarks.$$(basename $$file .py); done

# Rebuilds the side panel if its sources have changed, and replaces the environment's copy.
panel: | $(BIN)/python
	$(BIN)/python hatch_build.py
	rm -rf $(EXTENSIONS)/jupyterlab-arrayviz
	mkdir -p $(EXTENSIONS)
	cp -R labextension/dist $(EXTENSIONS)/jupyterlab-arrayviz

lint-panel: | $(BIN)/python
	$(BIN)/python -c 'import hatch_build; hatch_build.install_tools()'
	cd labextension && npm run --silent lint

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installs the package with one of its extras.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
