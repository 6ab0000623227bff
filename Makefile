PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip install --quiet --disable-pip-version-check --require-hashes --no-deps
RUN_LOCKS := requirements/run-pydantic.txt requirements/run-rest.txt

.PHONY: demo test test-slow real-servers lint generate lock bench simulate mutate campaign openapi pictures

# Its last scene needs pytest.
demo: .venv/dev.done
	@$(BIN)/python -m gate demo

PYTEST := $(BIN)/python -m pytest --dist worksteal

test: .venv/dev.done
	$(PYTEST) -n 2 -m "not slow" $(ARGS)

# Many of these wait on a subprocess or a socket, so more workers than cores pay off.
test-slow: real-servers .venv-sdks/done
	REQUIRE_REAL=1 $(PYTEST) -n 4 -m slow $(ARGS)

real-servers: .venv/dev.done
	$(BIN)/python -m tests.real.install

lint: .venv/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

generate: .venv/dev.done
	$(BIN)/python -m tools.generate

bench: .venv/dev.done
	$(BIN)/python -m bench $(ARGS)

simulate: .venv/dev.done
	$(BIN)/python -m bench.regressions $(ARGS)

mutate: .venv-mutate/done
	.venv-mutate/bin/python -m tools.mutate $(ARGS)

campaign: .venv/dev.done
	$(BIN)/python -m tests.support.campaign 1000
	$(BIN)/python -m tests.support.months 36

openapi: .venv/dev.done
	$(BIN)/python -m tools.check_openapi

pictures: real-servers
	$(BIN)/python $(PIP) -r requirements/pictures.txt
	$(BIN)/python -m tools.pictures

# Two run-time locks, so that the Dockerfile can install them side by side. cryptography serves only PyGithub's
# login as an App, and pycparser only the building of C extensions; the gate does neither.
# uv keeps the versions that it finds in its output file, so all.txt starts as a copy of the present locks.
COMPILE := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
lock: .venv/dev.done
	cat $(RUN_LOCKS) > .venv/all.txt
	$(COMPILE) pyproject.toml -o .venv/all.txt $(ARGS)
	echo pydantic-core | $(COMPILE) - --no-deps -c .venv/all.txt --upgrade -o requirements/run-pydantic.txt
	$(COMPILE) pyproject.toml -c .venv/all.txt --upgrade -o requirements/run-rest.txt $$( \
	  { sed -n 's/==.*//p' requirements/run-pydantic.txt; echo cryptography pycparser; } | xargs -n1 echo --no-emit-package)
	$(COMPILE) requirements/dev.in -o requirements/dev.txt $(ARGS)
	$(COMPILE) requirements/sdks.in -o requirements/sdks.txt $(ARGS)
	$(COMPILE) requirements/runners.in -o requirements/runners.txt $(ARGS)
	$(COMPILE) requirements/pictures.in -o requirements/pictures.txt $(ARGS)
	$(COMPILE) requirements/mutate.in -o requirements/mutate.txt $(ARGS)

.venv/run.done: $(RUN_LOCKS)
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP) $(RUN_LOCKS:%=-r %)
	@touch $@

.venv/dev.done: .venv/run.done requirements/dev.txt
	$(BIN)/python $(PIP) -r requirements/dev.txt
	@touch $@

# The vendors' SDKs need an older pydantic, so they get an environment of their own.
.venv-sdks/done: requirements/sdks.txt
	$(PYTHON) -m venv .venv-sdks
	.venv-sdks/bin/python $(PIP) --no-compile -r requirements/sdks.txt
	@touch $@

# Kept apart, so that CI does not install it.
.venv-mutate/done: $(RUN_LOCKS) requirements/mutate.txt
	$(PYTHON) -m venv .venv-mutate
	.venv-mutate/bin/python $(PIP) --no-compile $(^:%=-r %)
	@touch $@
