PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
NBVAL := $(PYTEST) --nbval-lax --nbval-current-env notebooks
PYTHON_VERSION := $(shell cat .python-version)

# Exits with the remedy $(2) if the interpreter $(1) is older than PYTHON_VERSION.
check_version = $(1) -c 'import sys; \
	sys.version_info >= tuple(map(int, "$(PYTHON_VERSION)".split("."))) or sys.exit("$(1) is Python " \
	+ sys.version.split()[0] + ", and optionpde needs $(PYTHON_VERSION) or later. $(2)")'

define install_extra
@$(call check_version,$(BIN)/python,Delete .venv and run make again)
$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(1)]'
endef

.PHONY: book test check lint check-pages check-full refresh-checks notebooks regenerate benchmarks

book: .venv/installed-book  ## execute every chapter and build _build/html
	$(BIN)/optionpde book

test: .venv/installed  ## the tests and the nbval checks
	$(PYTEST)
	$(NBVAL)

check: .venv/installed  ## the nbval checks alone
	$(NBVAL)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

check-pages: .venv/installed book  ## the built book in headless Chromium
	$(BIN)/pytest -m pages

check-full: .venv/installed  ## the slow checks: a fresh install, quick chapters, planted faults
	$(BIN)/pytest -m slow

refresh-checks: .venv/installed  ## after an intended change to the numbers
	OPTIONPDE_CHECK=refresh $(NBVAL)

notebooks: book  ## bring each .ipynb into line with its .py, with the book's outputs
	cp _build/executed/notebooks/*.ipynb notebooks/

regenerate: .venv/installed  ## on a GPU: train what _build/runs lacks, compare it, and build from it
	$(BIN)/optionpde train black_scholes barles_soner cev heston --store _build/runs --device cuda
	$(BIN)/optionpde train --store _build/runs
	$(BIN)/optionpde compare _build/runs
	OPTIONPDE_STORE="$(CURDIR)/_build/runs" $(BIN)/optionpde book

benchmarks: .venv/installed  ## on an idle machine; rewrites book/results/benchmarks
	$(call install_extra,benchmark)
	for name in training cores finite_differences chains fourier calibration asians basket bermudan \
			nnlci heston_family precision_deepxde precision_differences cluster commands; do \
		env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/$$name.py || exit; done

$(BIN)/pip:
	@$(call check_version,$(PYTHON),Run make with PYTHON=python$(PYTHON_VERSION))
	$(PYTHON) -m venv .venv

.venv/installed-book: pyproject.toml constraints.txt | $(BIN)/pip  # no torch, and so no CUDA
	$(call install_extra,book)
	touch $@

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip  # the dev extra includes the book's
	$(call install_extra,dev)
	touch $@ .venv/installed-book
