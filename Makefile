PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: serve test lint constraints

serve: $(READY)  ## the service, with a demo dataset and model
	$(BIN)/partwise serve --demo $(ARGS)

test: $(READY)  ## in several processes, with one thread each so that they don't fight for cores
	PARTWISE_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

constraints: $(READY)  ## pin every dependency at its newest version
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header \
		--no-annotate --upgrade pyproject.toml --output-file constraints.txt

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev,sleap]'
	touch $@
