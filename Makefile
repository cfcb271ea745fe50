PYTHON ?= python3
BIN := .venv/bin
# uv installs the same packages as pip, in a fraction of the time.
INSTALL := $(if $(shell command -v uv),uv pip install --python $(BIN)/python,$(BIN)/pip install) --quiet

.PHONY: demo test lint docs generated bench

demo: .venv/.installed
	$(BIN)/neurofoci-tools demo

test: .venv/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site: open build/site/index.html.
docs: .venv/.installed-dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs \
		--doctree-dir build/doctrees . build/site

# The files that follow the options and the version.
generated: .venv/.installed
	$(BIN)/neurofoci --bids-exec-spec > neurofoci.json
	$(BIN)/python docs/tools/options_page.py > docs/options.md

# Every target beside its peer. DATA is the folder of real data; without it, those rows are skipped.
# WORK keeps large inputs for the next time. ONLY is speed, accuracy, or the names of some parts.
bench: .venv/.installed
	@$(BIN)/python -m benchmarks.targets $(if $(DATA),--data "$(DATA)") $(if $(WORK),--work "$(WORK)") \
		$(if $(ONLY),--only $(ONLY))

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable '.[dev]'
	touch $@
