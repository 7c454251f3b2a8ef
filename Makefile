PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EXTENSIONS := $(VENV)/share/jupyter/labextensions

.PHONY: lab test test-backends test-gpu lint bench panel lint-panel

lab: $(VENV)/.has-lab panel
	$(BIN)/jupyter lab --allow-root --notebook-dir=notebooks --LabApp.default_url=/lab/tree/01_tour.ipynb $(ARGS)

test: $(VENV)/.has-test panel
	$(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile \
		--ignore=tests/backends $(ARGS)

# dpnp and MXNet each need an environment of their own, and MXNet needs PYTHON to be 3.11.
test-backends: $(VENV)/.has-test $(VENV)/.has-backends $(VENV)-dpnp/.ready $(VENV)-mxnet/.ready
	$(BIN)/python -m pytest tests/backends -m "not gpu" -k "not dpnp and not mxnet"
	OCL_ICD_FILENAMES=$(abspath $(VENV)-dpnp)/lib/libintelocl.so \
		$(VENV)-dpnp/bin/python -m pytest tests/backends -k dpnp
	$(VENV)-mxnet/bin/python -m pytest -k mxnet $(patsubst %,tests/backends/test_%.py,contract mxnet panel)

# Install the GPU builds of JAX, torch and CuPy into the environment first.
test-gpu: $(VENV)/.has-test
	XLA_PYTHON_CLIENT_PREALLOCATE=false $(BIN)/python -m pytest -m gpu
	XLA_PYTHON_CLIENT_PREALLOCATE=false $(BIN)/python -m benchmarks.libraries_speed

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

$(VENV)-%/.ready: tests/backends/%.txt pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	$(@D)/bin/python -m pip install --quiet --no-deps --editable .
	touch $@

# Installs the package with one of its extras.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
