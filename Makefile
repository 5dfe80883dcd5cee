PYTHON ?= python3
VENV ?= .venv
PAPER_VENV ?= .venv-paper

# Each recipe finds `shrike`, `dvc` and the rest in its environment, as if that were activated.
export PATH := $(abspath $(VENV))/bin:$(PATH)
paper: export PATH := $(abspath $(PAPER_VENV))/bin:$(PATH)

.PHONY: demo paper test test-all check bench listener install

demo: install  ## Generate videos in demo/, run every stage on them, and print the results.
	test -f demo/params.yaml || shrike init demo --preset demo
	cd demo && dvc repro
	@cd demo && shrike results

paper: $(PAPER_VENV)/installed  ## Run the paper's recipe in this checkout, with MiniCPM-o.
	shrike init .
	dvc repro

test: install  ## The tests that need nothing but Python.
	pytest -n auto -m "not system"

test-all: install  ## Also those that need ffmpeg, Chromium, servers or downloads.
	pytest -n auto

check: install  ## Lint, format, types and the direction of imports.
	ruff check .
	ruff format --check .
	mypy
	lint-imports

bench: install  ## Each stage beside its peer; choose with NAMES="clip extract".
	python -m benchmarks $(NAMES)

# Debian and Ubuntu have FluidSynth and these fonts in the packages fluidsynth, fluid-soundfont-gm,
# musescore-general-soundfont-lossless and minuet-data.
FONTS ?= /usr/share/sounds/sf2/FluidR3_GM.sf2 /usr/share/sounds/sf2/MuseScore_General_Full.sf2 \
	/usr/share/minuet/soundfonts/GeneralUser-v1.47.sf2

listener: install  ## Train the listener of zero_shot again, on music rendered from FONTS.
	python -m shrike_avqa.annotation.ears.training $(FONTS)

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	test -x $(VENV)/bin/python || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# MiniCPM-o needs an older transformers, so it has an environment of its own.
$(PAPER_VENV)/installed: pyproject.toml constraints.txt
	test -x $(PAPER_VENV)/bin/python || $(PYTHON) -m venv $(PAPER_VENV)
	grep -viE '^(transformers|tokenizers|huggingface.hub|accelerate)=' constraints.txt > $(PAPER_VENV)/constraints.txt
	$(PAPER_VENV)/bin/python -m pip install --quiet --constraint $(PAPER_VENV)/constraints.txt --editable '.[minicpm,dask,decord]'
	touch $@
