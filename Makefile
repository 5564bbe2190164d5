# Each target sets up what it needs in .venv. CUDA=on or off overrides the choice of back end.

PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && exit; done; echo python3)
MODEL ?= small

BIN := .venv/bin
RUN := $(BIN)/structgen

.PHONY: help install dev learn demo test lint docs lock

help:
	@echo "make demo     set up, fetch a small model, and extract from the documents in examples/"
	@echo "make install  set up only; the command is then $(RUN)"
	@echo "make learn    set up with torch as well, which structgen learn needs"
	@echo "make test     run the tests, with real inference on a tiny model"
	@echo "make lint     ruff, mypy and import-linter"
	@echo "make accuracy score the labelled tasks in TASKS=FOLDER"
	@echo "make bench    compare with other tools on TASKS=FOLDER"
	@echo "make server   start a llama-server, to try --server with"
	@echo "make docs     renew docs/cli.md from --help"
	@echo "make lock     renew requirements.lock from pyproject.toml"

# pip compiles what it installs, but not an editable checkout; where Python may not cache bytecode,
# that would cost each start most of a second.
COMPILE := $(BIN)/python -m compileall -q structgen

install:
	@$(PYTHON) scripts/install.py .venv
	@$(COMPILE)

dev:
	@$(PYTHON) scripts/install.py .venv dev
	@$(COMPILE)

learn:
	@$(PYTHON) scripts/install.py .venv learn
	@$(COMPILE)

demo: install
	@$(RUN) models pull $(MODEL) >/dev/null
	@printf '\nA log line, triaged:\n'
	$(RUN) --model $(MODEL) --schema incident --input examples/incident.log
	@printf '\nAn advert in Russian, under a schema with Russian keys:\n'
	$(RUN) --model $(MODEL) --schema schemas/listing.json < examples/ad.txt
	@printf '\nOne of a fixed set of answers:\n'
	$(RUN) --model $(MODEL) --no-stdin --choice yes --choice no "Is water wet?"
	@printf '\nA folder of invoices, as a table:\n'
	@mkdir -p build
	$(RUN) batch examples/invoices --model $(MODEL) --force --output build/invoices.csv \
		--schema 'vendor, invoice_number, total float: amount due'
	@cat build/invoices.csv
	@printf '\nTo use it yourself: . $(BIN)/activate && structgen --help\n'

test: dev
	$(BIN)/python -m pytest $(ARGS)

lint: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python scripts/cli_reference.py > docs/cli.md

# One resolution for every Python and system. With ARGS=--upgrade it also moves the existing pins.
lock:
	test -x build/uv/bin/uv || ($(PYTHON) -m venv build/uv && build/uv/bin/pip install --quiet uv)
	build/uv/bin/uv pip compile pyproject.toml --quiet --all-extras --universal \
		--python-version 3.11 --no-annotate --custom-compile-command "make lock" \
		--output-file requirements.lock $(ARGS)

include make/bench.mk
