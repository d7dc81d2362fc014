PYTHON ?= python3
BIN := .venv/bin
ENV := .venv/.installed
NOTEBOOKS ?= $(wildcard book/*.ipynb)

# Notebook kernels must find this environment's Python first.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: book test lab notebooks lint browser pretrain

book: $(ENV)  ## Build the book into _build/html. A warning is an error.
	$(BIN)/jupyter-book build . --all --warningiserror --keep-going

test: $(ENV)  ## Run the tests and the docstring examples, then every notebook.
	$(BIN)/pytest --ignore tests/book/test_browser.py
	$(BIN)/pytest --nbval-lax --nbval-current-env $(NOTEBOOKS)

lab: $(ENV)  ## Open the notebooks. JupyterLab disables the sliders of untrusted ones.
	$(BIN)/jupyter trust $(NOTEBOOKS)
	$(BIN)/jupyter lab book

notebooks: $(ENV)  ## Execute the notebooks and store their outputs.
	$(BIN)/python book/_tools/execute.py $(NOTEBOOKS)

lint: $(ENV)  ## Check style and types.
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/mypy --ignore-missing-imports book/_tools

browser: book  ## Test the built book in Chromium.
	$(BIN)/pytest -rs tests/book/test_browser.py

# The two variables keep glibc from handing memory back between rounds, which is slow.
pretrain: $(ENV)  ## Rebuild the pretrained model's weights. Run it again to resume.
	MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=4000000000 $(BIN)/python -m crcnn_lib.pretrained.pretraining

$(ENV): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --requirement requirements.txt
	touch $@
