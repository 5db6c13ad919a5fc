BIN := .venv/bin
CORES := $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
PARALLEL := --maxprocesses 8 --dist loadgroup --no-loadscope-reorder --numprocesses

# Tests start hundreds of processes, and each would compile what the last one did.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run install install-dev tools test test-slow lint lock

run: install  ## Start a demo arena. Pass options as ARGS="--port 8080".
	@exec $(BIN)/ringside demo $(ARGS)

install: .venv/.installed

install-dev: .venv/.installed-dev

tools:  ## The browser and the servers that tests drive.
	@scripts/install-tools.sh

test: install-dev  ## The quick tests. Pass pytest's options as ARGS="-x -k vote".
	$(BIN)/pytest $(PARALLEL) $(CORES) -m "not slow" $(ARGS)

# Slow tests often wait for a lease or a restart, so they get one more worker than there are cores.
test-slow: install-dev tools  ## The other tests, and those that use a database again on PostgreSQL.
	$(BIN)/pytest $(PARALLEL) $$(($(CORES) + 1)) -m slow $(ARGS); status=$$?; \
	$(BIN)/python -m tests.on_postgresql $(PARALLEL) $(CORES) -m "not real_model" tests/arena \
	  && exit $$status

lint: install-dev
	@scripts/lint.sh

lock: install  ## Pin the dependencies of pyproject.toml. ARGS=--upgrade moves the pins.
	@scripts/lock.sh $(ARGS)

.venv/.installed: pyproject.toml requirements.txt
	@scripts/install.sh requirements.txt
	@touch $@

.venv/.installed-dev: .venv/.installed requirements-dev.txt
	@scripts/install.sh requirements-dev.txt
	@touch $@
