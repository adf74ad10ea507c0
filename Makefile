PYTHON ?= python3
COMPOSE ?= $(shell docker compose version >/dev/null 2>&1 && echo docker compose || echo docker-compose)
# Each test process runs servers of its own, so more is not always faster.
JOBS ?= 4
SYSTEM_TESTS := $(addprefix tests/,api/web agent provisioner execution local end_to_end cli/test_demo.py)

BIN := .venv/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate pyproject.toml

.PHONY: help install demo test test-system test-quick test-peers test-torchrun test-gpu test-workflows test-kubernetes test-compose bench bench-kubernetes chaos pictures lint format pins compose-up compose-down

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

install: .venv/.installed ## Install the command as .venv/bin/queueing

demo: .venv/.installed ## Watch machines race to run a command, on a temporary stack
	@$(BIN)/queueing demo

test: .venv/.installed-dev ## Test the admission service and its clients, on real Postgres, Redis and Celery workers
	$(BIN)/python -m pytest -n $(JOBS) $(addprefix --ignore=,$(SYSTEM_TESTS)) $(ARGS)

test-system: .venv/.installed-dev ## Test the rest: the web page in Chromium, agents, `up`, `run`, the docs' examples and faults
	@$(BIN)/python tests/api/web/chromium.py
	$(BIN)/python -m pytest -n $(JOBS) $(SYSTEM_TESTS) $(ARGS)

test-quick: .venv/.installed-dev ## In under a minute, test the code that does no I/O, and the pin and the API on real servers
	$(BIN)/python -m pytest -n 2 -m 'not servers' --ignore-glob='*/test_properties.py' --ignore-glob='*/test_fuzzing.py' \
		$(addprefix tests/,model manifests scheduling placement rollouts simulation) $(ARGS)
	$(BIN)/python -m pytest tests/store/workloads/test_pin.py tests/api/test_workloads.py $(ARGS)

test-peers: .venv/.installed-dev ## Run the tests that need pgbouncer and promtool, which `make test-system` skips without them
	REQUIRE_PEERS=1 $(BIN)/python -m pytest tests/end_to_end/peers $(ARGS)

test-torchrun: .venv/.installed-dev ## Run a torchrun job across two agents; it installs PyTorch in a temporary folder, unless TORCHRUN names one
	$(BIN)/python -m pytest -rP tests/end_to_end/torchrun/check_torchrun.py $(ARGS)

test-gpu: .venv/.installed-dev ## Run PyTorch commands on this machine's NVIDIA GPU 0, which must be free; TORCH_PYTHON names a Python that has PyTorch for CUDA
	$(BIN)/python -m pytest -rP tests/end_to_end/gpu/check_gpu.py $(ARGS)

test-workflows: .venv/.installed-dev ## Run real Snakemake and Airflow workflows; it installs both in a temporary folder, unless WORKFLOW_TOOLS names one
	$(BIN)/python -m pytest $(addprefix tests/end_to_end/workflows/,check_snakemake.py check_airflow.py) $(ARGS)

test-kubernetes: .venv/.installed-dev ## Run the bridge against two real control planes; it installs them from conda-forge, unless KUBERNETES_PROGRAMS names their folder
	$(BIN)/python -m pytest $(addprefix tests/end_to_end/kubernetes/,check_gating.py check_kinds.py check_dispatch.py check_faults.py) $(ARGS)

test-compose: .venv/.installed-dev ## Build the images, and use a Compose stack of its own; it needs Docker, and PYTHON_IMAGE and the like name other base images
	COMPOSE="$(COMPOSE)" $(BIN)/python -m pytest $(addprefix tests/end_to_end/compose/,check_stack.py check_bridge_image.py) $(ARGS)

bench-kubernetes: .venv/.installed-dev ## Time the bridge on 2,000 Jobs, beside a loop that only unsuspends them
	$(BIN)/python -m bench.kubernetes $(ARGS)

bench: .venv/.installed-dev ## Measure speed on a temporary stack; ARGS=growth for the long runs
	$(BIN)/python -m bench $(ARGS)

chaos: .venv/.installed-dev ## Inject faults into a temporary stack under load, and audit it; ARGS="1 2 3" for seeds
	$(BIN)/python -m bench.chaos $(ARGS)

pictures: .venv/.installed-dev ## Take the docs' pictures of the web page again, from a temporary stack, in 15 minutes
	@$(BIN)/python tests/api/web/chromium.py
	$(BIN)/python -m tests.api.web.pictures $(ARGS)

lint: .venv/.installed-dev ## Check style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

format: .venv/.installed-dev ## Format the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

pins: | $(BIN)/pip ## Pin the dependencies in pyproject.toml; ARGS=--upgrade moves existing pins
	$(PIP) install uv
	$(COMPILE) $(ARGS) --output-file requirements.txt
	$(COMPILE) $(ARGS) --extra dev --constraint requirements.txt --output-file requirements-dev.txt

# Compose goes back to one container for each service, unless it is given the present number again.
compose-up: ## Put secrets in .env if it lacks them, start the containers, and wait until they are healthy
	$(PYTHON) deploy/write_env.py .env
	@containers=$$($(COMPOSE) ps --all) || exit; \
	for service in api worker; do \
		count=$$(echo "$$containers" | grep -Ec "^[^ ]*-$$service-[0-9]+ "); \
		[ $$count -le 1 ] || set -- "$$@" --scale $$service=$$count; \
	done; \
	set -x; $(COMPOSE) up --build --wait "$$@" $(ARGS)

compose-down: ## Stop the containers, and keep the data
	$(COMPOSE) --profile agent down

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: requirements.txt | $(BIN)/pip
	$(PIP) install --requirement requirements.txt
	test -x $(BIN)/queueing || $(PIP) install --no-deps --editable .
	@touch $@

.venv/.installed-dev: requirements-dev.txt .venv/.installed
	$(PIP) install --requirement requirements-dev.txt
	@touch $@
