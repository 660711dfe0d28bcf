# Every target sets up .venv first, with Python 3.15 and C and C++ compilers.
PYTHON ?= python3
BIN := .venv/bin
PAPERS := $(basename $(notdir $(wildcard experiments/papers/*.yaml)))

.PHONY: demo test lint bench papers check-tools

demo: .venv/has-hpopt
	$(BIN)/hpopt run experiments/quickstart.yaml

test: .venv/has-test
	$(BIN)/pytest -q -n auto --maxprocesses 4

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-bench
	$(BIN)/python -m benchmarks $(ARGS)

papers: $(addprefix paper-,$(PAPERS))

paper-svm-features: .venv/has-esm

# A run directory is not tracked. The files that results/README.md links to are copied from it.
paper-%: .venv/has-hpopt
	$(BIN)/hpopt run experiments/papers/$*.yaml $(ARGS)
	rm -rf results/papers/$*
	grep -o '(papers/$*/[^)]*' results/README.md | cut -d/ -f3- | while read -r file; do \
	  mkdir -p "results/papers/$*/$$(dirname "$$file")" && \
	  cp "results/$*/$$file" "results/papers/$*/$$file" || exit; done

check-tools:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' || { \
	  echo "hpopt requires Python 3.15 or later. Select one with: make PYTHON=python3.15" >&2; exit 1; }
	@for compiler in $(firstword $(CC)) $(firstword $(CXX)); do command -v $$compiler >/dev/null || { \
	  echo "The compiler '$$compiler' is missing. hpopt needs C and C++ compilers, because pyopal" >&2; \
	  echo "and clevercsv compile from source. On Debian or Ubuntu: apt-get install g++" >&2; \
	  exit 1; }; done

$(BIN)/pip: | check-tools
	$(PYTHON) -m venv .venv

.venv/has-hpopt: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/has-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
