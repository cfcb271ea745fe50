PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench

demo: .venv/.installed
	$(BIN)/neurofoci-tools demo

test: .venv/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Every target beside its peer. DATA is the folder of real data; without it, those rows are skipped.
# WORK keeps the slow part of the focus rows for the next time. ONLY is speed or accuracy.
bench: .venv/.installed
	@$(BIN)/python -m benchmarks.targets $(if $(DATA),--data "$(DATA)") $(if $(WORK),--work "$(WORK)") \
		$(if $(ONLY),--only $(ONLY))

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
