DAILYDIALOG ?= dailydialog
# Stages of `make model`, such as "data student install". recipes/builtin/README.md describes them.
STAGES ?=
CHENGDU ?= chengdu
# Arguments for pytest. The workers occupy the cores, so each one gets a single OpenMP thread.
PYTEST_FLAGS ?= --numprocesses auto --maxprocesses 4 --dist loadfile
PYTEST := OMP_NUM_THREADS=1 .venv/bin/pytest

# Trust both certificate stores, as pip does: a company proxy needs the system's, and a minimal container has none.
export UV_TLS_CA_STORE ?= system,bundled

BIN := .venv/bin
PYTHON_VERSION := $(shell cat .python-version)
# Run uv instead of looking for it: the one on the PATH may be too old, or a pyenv shim of another Python version.
UV := $(shell uv --tls-ca-store system help >/dev/null 2>&1 && command -v uv || echo .uv/bin/uv)
INSTALL := "$(UV)" pip install --quiet --compile-bytecode --python .venv --editable

.PHONY: demo test test-quick lint check-wheel model docs benchmark uv

demo: .venv/.base
	@$(BIN)/readair dialog tag examples/parcel.txt

test: lint
	$(PYTEST) $(PYTEST_FLAGS)

test-quick: .venv/.dev
	$(PYTEST) -m "not slow and not browser and not cluster and not real_data" $(PYTEST_FLAGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Run the wheel with no extras, outside the source tree. The tests cannot check that, because they have every extra.
check-wheel: | uv
	rm -rf build/wheel
	"$(UV)" build --quiet --wheel --python $(PYTHON_VERSION) --out-dir build/wheel
	"$(UV)" venv --quiet --python $(PYTHON_VERSION) build/wheel/venv
	"$(UV)" pip install --quiet --python build/wheel/venv build/wheel/*.whl
	cd build/wheel && venv/bin/readair dialog report ../../examples/support.csv -o report.html
	cd build/wheel && venv/bin/readair aqi forecast ../../examples/synthetic-air.csv
	cd build/wheel && venv/bin/readair study run ../../studies/aqi-optimisers.toml -o study \
		--data ../../examples/synthetic-air.csv --only 1,5 --seeds 2
	rm -rf build/wheel

model: .venv/.recipe
	$(BIN)/python recipes/builtin/build.py $(STAGES)

docs: .venv/.dev
	$(BIN)/python scripts/generate_reference.py

# This takes the data sets of `readair data get`, or paths: make benchmark DAILYDIALOG=path/to/directory
benchmark: .venv/.bench
	$(BIN)/python benchmarks/tagging.py $(DAILYDIALOG)
	$(BIN)/python benchmarks/air.py $(CHENGDU)
	$(BIN)/python benchmarks/table_output.py
	$(BIN)/python benchmarks/serving.py $(DAILYDIALOG)
	$(BIN)/python benchmarks/scale.py $(CHENGDU) $(DAILYDIALOG)

uv:
	@"$(UV)" --version >/dev/null 2>&1 || sh scripts/install-uv.sh "$$PWD/.uv"

# An existing .venv is kept if it has the right Python. The link puts uv on the PATH of the activated environment.
.venv/.python: .python-version | uv
	$(BIN)/python --version 2>/dev/null | grep -qF "Python $(PYTHON_VERSION)." \
		|| "$(UV)" venv --quiet --clear --python $(PYTHON_VERSION) .venv
	@if [ "$(UV)" = .uv/bin/uv ]; then ln -sf ../../.uv/bin/uv $(BIN)/uv; fi
	@touch $@

.venv/.base: pyproject.toml .venv/.python
	$(INSTALL) .
	@touch $@

.venv/.dev: pyproject.toml .venv/.python
	$(INSTALL) ".[train,serve,cluster,dev]"
	@touch $@

.venv/.recipe: pyproject.toml .venv/.python
	$(INSTALL) ".[train,recipe]"
	@touch $@

.venv/.bench: pyproject.toml .venv/.python
	$(INSTALL) ".[train,serve,bench]"
	@touch $@
