PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test test-fast lint bench docs pictures

run: .venv/has-app
	@$(BIN)/tui-evo $(ARGS)

test: .venv/has-test
	@$(BIN)/python -m compileall -q tui_evo # once, for the hundred processes that tests start
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal $(ARGS)

test-fast: .venv/has-test
	$(BIN)/pytest -q -n 2 --dist worksteal tests/unit $(ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

docs: .venv/has-test
	$(BIN)/python -m scripts.generate_reference

pictures: .venv/has-test
	$(BIN)/python -m benchmarks.pictures

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "tui-evo needs Python 3.15 or newer: try make PYTHON=python3.15")'
	$(PYTHON) -m venv .venv

.venv/has-app: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	@touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e '.[$*]'
	@touch $@
