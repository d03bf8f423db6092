PYTHON ?= python3
VENV ?= .venv

.PHONY: run test lint test-unit test-lit test-models test-opinfo test-arm test-random test-torch-zoo test-frameworks fixtures bench format docs

run: $(VENV)/.has-package
	$(VENV)/bin/ge-run --demo

test: lint test-unit test-lit

lint: $(VENV)/.has-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

test-unit: $(VENV)/.has-dev
	$(VENV)/bin/pytest -q -n auto

test-lit: $(VENV)/.has-dev
	$(VENV)/bin/lit -sv test/lit

test-models: $(VENV)/.has-dev $(VENV)/.has-models
	$(VENV)/bin/pytest -q -n 2 --dist loadfile test/models

test-torch-zoo: $(VENV)/.has-dev $(VENV)/.has-models
	GE_REAL_MODELS=1 $(VENV)/bin/pytest -q test/models/pytorch/test_models.py

test-opinfo: $(VENV)/.has-dev $(VENV)/.has-models
	PYTHONPATH=test $(VENV)/bin/python -m support.opinfo $(OPS)

ARM_PYTEST = HOST_PYTHON=$(VENV)/bin/python test/arm/python -m pytest -q test/arm/test_host.py

test-arm: $(VENV)/pyvenv.cfg
	QEMU_CPU=neoverse-n1 ARM_TARGET=neon_dot $(ARM_PYTEST) @test/arm/kernels.txt
	QEMU_CPU=cortex-a72 ARM_TARGET=neon $(ARM_PYTEST)

test-random: $(VENV)/.has-dev
	PYTHONPATH=test $(VENV)/bin/python -m support.random_graphs 0 10000

test-frameworks: $(VENV)/.has-dev
	PYTHONPATH=test $(VENV)/bin/python -m frameworks.compare

fixtures: $(VENV)/.has-dev
	PYTHONPATH=test $(VENV)/bin/python -m frameworks.compare --fixtures

BENCHMARKS ?= latency ops kernels modes startup scaling calls deployment quantize quantized pytorch language_models

bench: $(VENV)/.has-dev $(VENV)/.has-models $(VENV)/.has-bench
	set -e; for name in $(BENCHMARKS); do $(VENV)/bin/python -m benchmarks.$$name; done

format: $(VENV)/.has-dev
	$(VENV)/bin/ruff check --fix-only .
	$(VENV)/bin/ruff format .

docs: $(VENV)/.has-package
	$(VENV)/bin/python docs/generate.py docs/reference

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-package: pyproject.toml | $(VENV)/pyvenv.cfg
	$(VENV)/bin/pip install -q -e .
	touch $@

$(VENV)/.has-%: pyproject.toml | $(VENV)/pyvenv.cfg
	$(VENV)/bin/pip install -q -e ".[$*]"
	touch $@

.PRECIOUS: $(VENV)/.has-%
