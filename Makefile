PYTHON ?= python3
BIN := .venv/bin
UV := .tools/bin/uv
VENV_PYTHON ?= .tools/bin/python

.PHONY: install demo test test-lowest test-newest lint test-live bench soak constraints schema wire

install: .venv/.installed

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv

.venv/.installed: pyproject.toml constraints.txt | $(UV)
	test -d .venv || $(UV) venv --quiet --python $(VENV_PYTHON) .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv --constraint constraints.txt --editable . --group dev
	touch $@

demo: install
	$(BIN)/tronplan demo

# Tests start hundreds of processes, and without cached bytecode each would compile the source again.
test: install
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -n 5 --dist worksteal

test-lowest:
	scripts/check_lowest.sh

test-newest:
	scripts/check_newest.sh

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs a private java-tron node: see docs/development.md.
test-live: install
	$(BIN)/pytest -m live tests/live

bench: install
	$(BIN)/python -m bench

soak: install
	$(BIN)/python -m soak

constraints: | $(UV)
	echo '# The versions that the tests run against. `make constraints` renews them.' > constraints.txt
	$(UV) export --quiet --upgrade --no-hashes --no-emit-project --no-annotate --no-header >> constraints.txt

schema: install
	$(BIN)/python tests/docs/schema.py > docs/intent.schema.json

wire: install
	$(BIN)/python -m grpc_tools.protoc -I src --python_out=src --pyi_out=src src/tronplan/tron/wire.proto
