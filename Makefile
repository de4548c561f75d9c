# Every target works where there is only Python 3.11 or later: without uv on the PATH, it is installed into .tools/.
PYTHON ?= python3
UV := $(or $(shell command -v uv 2>/dev/null),.tools/uv/bin/uv)

.PHONY: demo test test-slow lint

demo: | $(UV)
	$(UV) run holdfire demo

test: | $(UV)
	$(UV) run pytest

test-slow: | $(UV)
	$(UV) run pytest -m slow

lint: | $(UV)
	$(UV) run ruff check
	$(UV) run ruff format --check
	$(UV) run mypy

.tools/uv/bin/uv:
	$(PYTHON) -m pip install --quiet --upgrade --target .tools/uv uv \
		|| ($(PYTHON) -m venv --clear .tools/uv && .tools/uv/bin/python -m pip install --quiet uv)
