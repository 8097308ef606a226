PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test lint benchmark pictures

demo: $(VENV)/.has-fast
	$(BIN)/autograd-mini demo

test: $(VENV)/.has-dev
	$(BIN)/python -m pytest -n auto

lint: $(VENV)/.has-dev $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.has-bench
	$(BIN)/python tests/benchmarks/steps.py
	$(BIN)/python tests/benchmarks/beyond.py
	$(BIN)/python tests/benchmarks/overheads.py

pictures: $(VENV)/.has-fast
	$(BIN)/python docs/pictures/make.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Each extra is installed once, and again when pyproject.toml changes.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
