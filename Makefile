PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
EXTENSIONS := $(VENV)/share/jupyter/labextensions

PYTEST := -m pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

# Broad and quick, for the environments with old versions, which use what has since been deprecated.
ON_OLD_VERSIONS := -W ignore::DeprecationWarning tests/hosts tests/jupyter \
	tests/calculator/test_magic.py tests/panel/test_explorer.py tests/render/test_cards.py \
	tests/units/test_cases.py tests/units/test_quantity.py
ON_FLOORS := tests/arrays/test_statistics.py tests/trace/test_promotion.py tests/units/test_numpy.py \
	$(patsubst %,tests/calculator/test_%.py,command functions textbook uncertainty variables) \
	$(patsubst %,tests/render/test_%.py,brief show tables)

.PHONY: lab test test-floors test-colab test-backends test-gpu lint bench panel lint-panel

lab: $(VENV)/.has-lab panel
	$(BIN)/jupyter lab --allow-root --notebook-dir=notebooks --LabApp.default_url=/lab/tree/01_tour.ipynb $(ARGS)

# Many tests start a kernel, which would compile the source anew wherever bytecode is not written.
test: $(VENV)/.has-test panel
	$(BIN)/python -m compileall -q src
	$(BIN)/python $(PYTEST) --ignore=tests/backends $(ARGS)

# Needs PYTHON to be 3.11, since not every floor has a build for later ones.
test-floors: $(VENV)-floors/.ready
	$(<D)/bin/python $(PYTEST) $(ON_OLD_VERSIONS) $(ON_FLOORS) $(ARGS)

test-colab: $(VENV)-colab/.ready
	$(<D)/bin/python $(PYTEST) $(ON_OLD_VERSIONS) $(ARGS)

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

$(VENV)-floors/.ready: tests/hosts/floors.py tests/hosts/tools.txt pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python $< > $(@D)/floors.txt
	$(@D)/bin/python -m pip install --quiet --no-compile \
		--requirement $(@D)/floors.txt --requirement tests/hosts/tools.txt --editable .
	touch $@

# Fails, and lists them, if a plain install replaces any of the packages that were there.
$(VENV)-colab/.ready: tests/hosts/colab.txt tests/hosts/tools.txt pyproject.toml
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile \
		--requirement $< --requirement tests/hosts/tools.txt
	$(@D)/bin/python -m pip freeze > $(@D)/before.txt
	$(@D)/bin/python -m pip install --quiet --no-compile --editable .
	$(@D)/bin/python -m pip freeze > $(@D)/after.txt
	! grep -vxF -f $(@D)/after.txt $(@D)/before.txt
	touch $@

$(VENV)-%/.ready: tests/backends/%.txt pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	$(@D)/bin/python -m pip install --quiet --no-deps --editable .
	touch $@

# Installs the package with one of its extras.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
