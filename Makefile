# Needs only Python 3.11+ and make. uv, which installs the locked dependencies, goes into .tools.
PYTHON ?= python3
UV := .tools/uv/bin/uv

SOURCE := core files models alerts engine store ingest service api simulator cli
SLOW := tests/faults tests/page tests/programme tests/promises/test_weekend.py tests/cli/test_training.py tests/deploy tests/test_tutorial.py tests/models/test_estimators.py

.PHONY: demo stack test slow promises uncompiled faults cluster bench lint install

demo: install
	@exec .venv/bin/pulseward demo $(ARGS)

stack: install
	@exec .venv/bin/python deploy/local_servers.py $(ARGS)

# More workers than a small machine has cores, since the tests often wait for servers. Idle thread pools would spin.
test: install
	OMP_NUM_THREADS=1 .venv/bin/pytest -q -n 3 -m "not cluster" $(addprefix --ignore=,$(SLOW)) $(ARGS)

slow: install
	OMP_NUM_THREADS=1 .venv/bin/pytest -q -n 3 $(SLOW) $(ARGS)

promises: install
	OMP_NUM_THREADS=1 PULSEWARD_TEST_TIMELINES=100000 .venv/bin/pytest -q -n logical --dist load tests/promises $(ARGS)

# Fails if any branch of a rule is never taken.
uncompiled: install
	OMP_NUM_THREADS=1 .venv/bin/pytest -q -n logical -p uncompiled_rules --cov=pulseward.alerts.rules \
		-m "not bulky" tests/alerts tests/engine/retraction $(ARGS)

faults: install
	PULSEWARD_TEST_LONG=1 .venv/bin/pytest -q -s tests/faults/test_many_crashes.py tests/faults/test_crashes.py tests/faults/test_outages.py tests/service/health/test_watchdog.py $(ARGS)

cluster: install
	.venv/bin/pytest -q -s -m cluster tests/cluster $(ARGS)

bench: install
	PYTHONPATH=deploy .venv/bin/python benchmarks/service.py $(ARGS)

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/mypy deploy benchmarks examples
	.venv/bin/lint-imports
	.venv/bin/deptry $(SOURCE) deploy

install: $(UV)
	@$(UV) sync --locked --all-extras --python $(PYTHON)

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Pulseward needs Python 3.11 or later; name one with make PYTHON=...")'
	@$(PYTHON) -m venv .tools/uv || (echo "Python's venv module is missing; on Debian, install python3-venv" >&2; exit 1)
	@.tools/uv/bin/pip install --quiet --disable-pip-version-check 'uv>=0.9'
