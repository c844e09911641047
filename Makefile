PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup run test lint shipped

setup: .venv/.installed

run: setup
	$(BIN)/judgeboard serve --sync $(ARGS)

test: .venv/.tools
	$(BIN)/pytest -n 2 $(ARGS)

shipped: setup
	$(BIN)/python -m evaluator.ship

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Judgeboard needs Python 3.11 or later. Try: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

.venv/.tools: .venv/.installed tests/requirements.txt
	$(BIN)/pip install --quiet -c requirements.txt -r tests/requirements.txt
	touch $@
