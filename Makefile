VENV := $(CURDIR)/.venv
BIN := $(VENV)/bin
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool) >/dev/null && echo $(tool))))
PYTHON ?= python3

.PHONY: install demo test bench lint docs check-install check-r

install: .venv/.installed

# Python, R and rpy2 from environment.yml; without a conda tool, a plain environment without R.
.venv/.created: environment.yml
	rm -rf .venv
ifeq ($(CONDA),)
	$(PYTHON) -m venv .venv
else
	$(CONDA) env create --yes --quiet --prefix "$(VENV)" --file environment.yml
endif
	touch $@

.venv/.installed: .venv/.created pyproject.toml
	"$(BIN)/python" -m pip install --quiet --editable '.[dev]'
	"$(BIN)/python" -m compileall -q omics wrappers pipelines
	touch $@

demo: install
	"$(BIN)/prognomics" demo --reads --out demo

test: install
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist loadfile

# For some cases only: make bench BENCH="run call"
bench: install
	"$(BIN)/python" -m benchmarks $(BENCH)

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

docs: install
	"$(BIN)/python" docs/reference.py build/api

check-install: install
	bash .ci/check-install "$(BIN)" "$(CONDA)"

check-r: install
	scratch=$$(mktemp -d) && cd "$$scratch" && export PATH="$(BIN):$$PATH" && R CMD build "$(CURDIR)/r" \
		&& R CMD check --no-manual prognomics_*.tar.gz && grep -q '^Status: OK' prognomics.Rcheck/00check.log && rm -r "$$scratch"
