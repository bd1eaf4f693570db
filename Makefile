# Each target sets up what it needs in .venv, so all of them work in a fresh clone.

PYTHON ?= python3
BIN := .venv/bin

.PHONY: test lint test-installs demo gpu gpu-rehearsal

# With FULL=1, each op shows every dtype and layout, and the tests marked `full` run too.
test: lint
	$(BIN)/opgen build --check
	$(BIN)/opgen build --check gpu/forms.opspec -o gpu/forms
	OPGEN_TEST_CALLS=$(if $(filter 1,$(FULL)),1000000,100000) \
		$(BIN)/pytest -n 2 tests $(if $(filter 1,$(FULL)),,-m "not full")
	OPGEN_TEST_BRIEF=$(if $(filter 1,$(FULL)),0,1) $(BIN)/pytest -n 2 generated

lint: .venv/dev-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make test` installs under its own Python. For another: make test-installs PYTHON=python3.15
test-installs: .venv/dev-installed
	OPGEN_TEST_PYTHON=$(PYTHON) $(BIN)/pytest tests/install/test_installs.py

demo: .venv/installed
	@scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	cat examples/demo/specs/*.opspec && echo && \
	$(BIN)/opgen build examples/demo/specs -o "$$scratch/demo_ops" && \
	PYTHONPATH="$$scratch" $(BIN)/python examples/demo/run.py

# This one installs nothing: it takes torch and the CUDA libraries from the machine's own Python.
gpu:
	$(PYTHON) -m gpu

gpu-rehearsal: .venv/dev-installed
	$(BIN)/python -m gpu --rehearse

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@ .venv/installed
