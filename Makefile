PYTHON ?= python3
VENV ?= .venv
DEMO_VENV ?= .venv-demo

.PHONY: demo test lint benchmarks

demo: $(DEMO_VENV)/installed
	$(DEMO_VENV)/bin/python -m examples.order_processing.demo

test: $(VENV)/installed
	$(VENV)/bin/python -m pytest -n auto --maxprocesses 4 --dist worksteal -rs

lint: $(VENV)/installed
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --strict swfkit
	$(VENV)/bin/lint-imports

benchmarks: $(VENV)/installed
	$(VENV)/bin/python -m benchmarks

$(DEMO_VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(DEMO_VENV)
	$(DEMO_VENV)/bin/python -m pip install --quiet -e .
	touch $@

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet -e '.[dev]'
	touch $@
