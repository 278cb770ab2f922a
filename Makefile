PYTHON ?= python3
BIN := .venv/bin
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test bench bench-gallery contributions

run: .venv/installed
	$(BIN)/python examples/tour.py

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -n 2
	$(BIN)/lint-imports
	$(BIN)/pytest -q -n auto

bench: .venv/installed-dev
	$(BIN)/pip install -q -e '.[jax]'
	$(BIN)/tilewright bench

bench-gallery: .venv/installed-dev
	$(BIN)/pip install -q -e '.[jax]'
	$(BIN)/python examples/gallery/bench.py

contributions: .venv/installed
	$(BIN)/python examples/contributions.py build/contributions

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -e '.[dev]'
	touch $@
