PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint docs bench lock

demo: .venv/ready
	$(BIN)/kamin demo

test: .venv/ready
	$(BIN)/pytest -n 2 -m "not slow"

test-all: .venv/ready
	$(BIN)/pytest -n 2

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/ready
	$(BIN)/mkdocs build

bench: .venv/ready
	$(BIN)/python -m pip install --quiet -r requirements/bench.txt
	$(BIN)/python -m benchmarks

# Needs uv.
LOCK := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header --no-annotate
lock:
	$(LOCK) --group dev -o requirements/dev.txt
	$(LOCK) --group bench -o requirements/bench.txt

.venv/ready: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements/dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@
