PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The tools are installed uncompiled, which saves minutes, so Python must cache what it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-clusters test-lowest fuzz lint wheel-check bench clean

demo: $(VENV)/has-package
	$(BIN)/cosa-lattice schedule simba resnet50
	$(BIN)/cosa-lattice schedule simba mobilenet-v2 --fuse
	$(BIN)/cosa-lattice allocate mpcx-batch

test: $(VENV)/has-tools
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile -m 'not clusters' --nbmake tests notebooks

# Against a real kube-scheduler and slurmctld, which the tests start on loopback. They skip where those are absent.
test-clusters: $(VENV)/has-tools
	$(BIN)/pytest -m clusters -rsfE tests/clusters

# With each package at the lowest version that pyproject.toml allows. Part of the suite: TESTS=tests/formats
LOWEST := .venv-lowest
TESTS ?= tests notebooks
test-lowest: $(LOWEST)/has-lowest
	$(LOWEST)/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile -m 'not clusters' --nbmake $(TESTS)

# Such as: make fuzz HALF=scheduling CASES=10000 SEED=0 JOBS=2, or make fuzz DURATION=600
fuzz: $(VENV)/has-tools
	PYTHONPATH=tests $(BIN)/python -m fuzz.runner $(HALF:%=--half %) $(DURATION:%=--seconds %) $(CASES:%=--cases %) \
		$(SEED:%=--seed %) $(JOBS:%=--jobs %)

lint: $(VENV)/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: $(VENV)/has-tools
	.ci/wheel-check $(abspath $(BIN))/python

# One benchmark alone: make bench BENCH=scheduling_speed
BENCH ?= against_release scheduling_speed scheduling_quality branch_and_cut time_limits padding zigzag fusion fusion_accelforge allocation_speed allocation_alibaba allocation_steps allocation_rules replay_speed replay_waits sweep design reading
bench: $(VENV)/has-tools
	for name in $(BENCH); do $(BIN)/python benchmarks/$$name.py || exit 1; done

clean:
	rm -rf .venv .venv-pulp4 $(LOWEST) dist

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/has-tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable '.[dev]'
	touch $@ $(VENV)/has-package

$(LOWEST)/has-lowest: pyproject.toml .ci/lowest_versions.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python .ci/lowest_versions.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/python -m pip install --quiet --disable-pip-version-check --no-compile \
		--constraint $(LOWEST)/constraints.txt --editable '.[test]'
	touch $@
