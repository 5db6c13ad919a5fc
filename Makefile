BIN := .venv/bin

.PHONY: run install install-dev tools test lint lock

run: install  ## Start a demo arena. Pass options as ARGS="--port 8080".
	@exec $(BIN)/ringside demo $(ARGS)

install: .venv/.installed

install-dev: .venv/.installed-dev

tools:  ## The browser and the servers that tests drive.
	@scripts/install-tools.sh

test: install-dev tools  ## Every test, and then those that use a database again on PostgreSQL.
	$(BIN)/pytest
	$(BIN)/python -m tests.on_postgresql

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
