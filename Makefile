# With pyenv, .python-version picks 3.14. Where that is not installed, take the machine's default.
PYTHON ?= $(shell python3 -V > /dev/null 2>&1 || cd /; python3 -c "import sys; print(sys.executable)")
BIN := .venv/bin

.PHONY: run test lint bench

run: .venv/core
	$(BIN)/desim run node_selection
	$(BIN)/desim run survivor_mission

test: .venv/dask,gis,gym,test
	$(BIN)/pytest -n 2

lint: .venv/dask,gis,gym,lint .venv/stubs node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

bench: .venv/bench,gis,gym,test
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.learning

.venv/core: setup.cfg
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

node_modules: package.json
	npm install --silent --no-package-lock
	touch $@

# scipy's stubs would hold numpy a release back, so they come without their requirements.
.venv/stubs: .venv/core
	$(BIN)/pip install --quiet --no-deps scipy-stubs optype numpy-typing-compat
	touch $@

# Each marker is named after the extras that it installs.
.PRECIOUS: .venv/%
.venv/%: .venv/core
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
