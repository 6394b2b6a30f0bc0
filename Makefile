# With pyenv, .python-version picks 3.14. Where that is not installed, take the machine's default.
PYTHON ?= $(shell python3 -V > /dev/null 2>&1 || cd /; python3 -c "import sys; print(sys.executable)")
BIN := .venv/bin

.PHONY: run test lint bench

run: .venv/core
	$(BIN)/desim run node_selection
	$(BIN)/desim run survivor_mission

test: .venv/dask,gis,gym,test
	$(BIN)/pytest -n 2 --dist worksteal

lint: .venv/dask,gis,gym,lint .venv/stubs node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=.venv/typing $(BIN)/mypy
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

# scipy's stubs hold numpy a release back, and mypy takes ten times as long with numpy 2.6's own.
# So both go where only mypy looks.
.venv/stubs: .venv/core
	$(BIN)/pip install --quiet --upgrade --target .venv/typing scipy-stubs
	touch $@

# Each marker is named after the extras that it installs.
.PRECIOUS: .venv/%
.venv/%: .venv/core
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
