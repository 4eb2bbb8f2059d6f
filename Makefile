# Each target does its own set-up. A fresh machine needs only python3 (3.11 or later) and make.

PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
SERVERS := .servers/redis-server .servers/valkey-server
DEPLOY_TOOLS := .servers/kubernetes-helm .servers/docker-compose
export PATH := $(BIN):$(PATH)

require = @for program in $(1); do sh scripts/require.sh $$program "$(BIN)" || exit; done

.DELETE_ON_ERROR:
.PHONY: demo test test-servers test-faults test-distributed check-deploy lint bench install constraints

demo: install  ## The whole product on this machine. For example: make demo ARGS="--port 8080"
	@sh scripts/require.sh redis-server "$(BIN)" || echo "Going on without Redis."
	@exec "$(BIN)/w2v-stream" demo $(ARGS)

test: install
	$(call require,redis-server promtool prometheus chromium)
	OPENBLAS_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses 3 --dist loadfile $(ARGS)

test-servers: install $(SERVERS)  ## The tests on Redis 8 and Valkey. It needs micromamba, mamba or conda.
	"$(BIN)/pytest" -m servers $(ARGS)

test-faults: install  ## Kills, outages and bad data, against the running services
	$(call require,redis-server promtool)
	"$(BIN)/pytest" -m faults $(ARGS)

test-distributed: install  ## The tests on Ray, in a network namespace. Linux only.
	$(call require,redis-server ip)
	sh scripts/isolated.sh "$(BIN)/pytest" -m distributed $(ARGS)

check-deploy: install $(DEPLOY_TOOLS)  ## The image, Compose and the chart, with no Docker engine. It needs conda too.
	$(call require,redis-server promtool prometheus)
	"$(BIN)/pytest" -m deploy $(ARGS)

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

bench: install $(SERVERS)  ## Every benchmark, one after the other
	$(call require,redis-server wrk)
	@for script in $$(grep -l __main__ benchmarks/*.py); do echo "== $$script"; "$(BIN)/python" $$script || exit; done

install: $(VENV)/.installed

deploy/.env:  ## New passwords for Compose, unless the file exists
	@umask 077; $(PYTHON) -c 'import secrets, sys; print(*(f"STACK_{n}={secrets.token_hex(16)}" for n in sys.argv[1:]), sep="\n")' \
		API_KEY WRITE_KEY REDIS_PASSWORD GRAFANA_PASSWORD >$@
	@echo "The passwords are in $@."

constraints: $(VENV)/bin/uv  ## Pin anew after a change of dependencies. To upgrade: ARGS=--upgrade
	"$(BIN)/uv" pip compile --quiet --universal --all-extras --python-version 3.11 --no-header --no-annotate \
		$(ARGS) pyproject.toml --output-file constraints.txt

$(SERVERS): VERSION := >=8
$(SERVERS) $(DEPLOY_TOOLS):
	@conda=$$(command -v micromamba || command -v mamba || command -v conda) \
		|| { echo "$(@F) comes from conda-forge: install micromamba, mamba or conda, and run this again." >&2; exit 1; }; \
		"$$conda" create --quiet --yes --prefix "$(CURDIR)/$@" --override-channels --channel conda-forge "$(@F)$(VERSION)"

$(VENV)/.installed: pyproject.toml constraints.txt | $(VENV)/bin/uv
	"$(BIN)/uv" pip install --quiet --python "$(BIN)/python" --compile-bytecode --constraints constraints.txt -e ".[dev]"
	@touch $@

$(VENV)/bin/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON=...")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || sh scripts/require.sh ensurepip
	test -x "$(BIN)/python" || $(PYTHON) -m venv --without-pip $(VENV)
	"$(BIN)/python" -m ensurepip >/dev/null
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv
