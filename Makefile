PYTHON ?= python3
BIN := .venv/bin
INSTALL = -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint bench

demo: .venv/installed
	$(BIN)/upriver demo demo

test: .venv/installed
	$(BIN)/pytest --numprocesses auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv-bench/installed
	.venv-bench/bin/python -m bench $(ONLY)

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) --constraint constraints.txt --editable '.[dev]'
	touch $@

# The peers pin older libraries, so they have an environment of their own.
.venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python $(INSTALL) --editable '.[bench]'
	touch $@
