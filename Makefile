# Everything is installed into .venv. `make demo` and `make test` need only Rust, Python and make.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export VIRTUAL_ENV := $(CURDIR)/.venv
export PIP_QUIET := 1
export PYO3_PYTHON := $(BIN)/python

.PHONY: build demo test lint format docs bench

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --upgrade "pip>=26.3.1"
	$(BIN)/pip install --group dev
	touch $@

# Compiling the modules is what pip does for an installed wheel. Without it each command may start a third slower.
build: .venv/ready
	$(BIN)/maturin develop --release
	$(BIN)/python -m compileall -q python

demo: build
	$(BIN)/openadmix demo

test: build
	cargo test --workspace --exclude openadmix-bindings --lib
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest openadmix._core
	cargo clippy --workspace --all-targets -- -D warnings
	cargo fmt --all --check

format: .venv/ready
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	cargo fmt --all

docs: build
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs docs/site

bench: build
	$(BIN)/python benches/versus_peer.py
