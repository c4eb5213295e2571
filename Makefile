PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Hundreds of tests start the command, which would compile its modules each time.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-all lint format node-tools bench

demo: $(VENV)/.installed
	$(BIN)/fixir compile examples/report/report.yaml -o build/report.fxb
	$(BIN)/fixir run build/report.fxb --handlers examples/report/handlers.py \
		--input '{"folder": "examples/report/texts"}'

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto -m 'not slow'

test-all: $(VENV)/.dev
	$(BIN)/pytest -q -n auto

# mypy names a package after its folder, so it sees the checkout through a link named `fixir`.
lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	links=$$(mktemp -d) && trap 'rm -r "$$links"' EXIT && ln -s "$(CURDIR)" "$$links/fixir" && \
		MYPYPATH="$$links" $(BIN)/mypy -p fixir && PYTHONPATH="$$links" $(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

# The tests of the editor adapter, the source maps and the viewer use real JavaScript clients.
node-tools:
	cd tests/node && npm install --no-package-lock --no-audit --no-fund

bench:
	PYTHON=$(PYTHON) tests/benchmarks/run

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "fixir needs Python 3.11 or later")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
