PYTHON ?= python3
DEV := .venv-dev/bin
# The tests mostly wait on other processes, so more workers than cores is quicker.
WORKERS ?= 4
# Without cached bytecode, every worker compiles all the code again on every run.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-slow test-slow-ci test-firefox test-all lint drill bench

run: .venv/installed
	@.venv/bin/relay serve

test: .agents/installed .services/installed
	$(DEV)/pytest -n $(WORKERS) -m "not slow"

test-slow: .lint/installed .services/installed .speech/installed
	$(DEV)/pytest -n $(WORKERS) --maxschedchunk=1 -rsfE -m slow

# The slow tests that CI runs after `make test`.
test-slow-ci: .lint/installed .services/installed
	$(DEV)/pytest -n $(WORKERS) --maxschedchunk=1 -rsfE -m "slow and not exhaustive"

test-firefox: .lint/installed .firefox/installed
	TEST_BROWSER=firefox PYTHONPATH=$(CURDIR)/.firefox $(DEV)/pytest -n 2 -m main_path tests/browser

test-all: test test-slow

lint: .venv-dev/installed .lint/installed
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy
	$(DEV)/lint-imports --no-logo
	tests/lint/run

drill: .agents/installed .services/installed
	$(DEV)/python -m tests.drill $(if $(PLATFORM),--platform $(PLATFORM)) $(if $(RUNTIME),--runtime $(RUNTIME)) $(if $(SEED),--seed $(SEED)) $(if $(VICTIMS),--victims $(VICTIMS)) $(if $(TEAM),--team)

bench: .agents/installed .last-release/installed
	$(DEV)/python -m benchmarks $(CASES)

.agents/installed: tests/agents/package.json tests/agents/install | .venv-dev/installed
	tests/agents/install $(@D) $(DEV)/pip
	@touch $@

# The benchmark compares some figures with those of the last release.
LAST_RELEASE := e75d016
.last-release/installed:
	rm -rf $(@D) && mkdir -p $(@D)/source
	git archive $(LAST_RELEASE) | tar -x -C $(@D)/source
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --constraint $(@D)/source/constraints.txt $(@D)/source
	@touch $@

.services/installed: $(wildcard tests/services/*.*) tests/services/install
	tests/services/install $(@D) $(PYTHON)
	@touch $@

.speech/installed: tests/speech/install | .venv-dev/installed
	tests/speech/install $(@D) $(DEV)
	@touch $@

# Later versions of Playwright send a command that Debian's Firefox does not know.
.firefox/installed: | .venv-dev/installed
	$(DEV)/pip install --quiet --upgrade --target $(@D) playwright==1.64.0
	@touch $@

.lint/installed: tests/lint/package.json tests/lint/install .agents/installed
	tests/lint/install
	@touch $@

.venv-dev/installed: EXTRAS := [postgres,test,lint]
.venv/installed .venv-dev/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Agent Relay needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --constraint constraints.txt --editable '.$(EXTRAS)'
	@touch $@
