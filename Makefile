PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
# Without cached bytecode, every start of pyopt would compile its source again.
unexport PYTHONDONTWRITEBYTECODE

OLDEST = $(shell sed -n '/^dependencies/,/^]/s/ *"\([a-z]*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml)

.PHONY: setup demo test test-wheel lint format docs clean

setup: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --editable '.[test,lint]'
	$(VENV)/bin/python -m compileall -q pyopt
	touch $@

demo: setup
	$(MAKE) -C examples/heat run

test: setup
	$(VENV)/bin/lit --succinct --verbose test
	$(VENV)/bin/pytest --quiet --numprocesses=auto

# The wheel, installed beside the oldest libraries that it allows, must build the demo outside the
# checkout, and take calls from Python.
test-wheel: setup
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	$(VENV)/bin/pip wheel --quiet --no-deps --wheel-dir "$$scratch" . && \
	$(PYTHON) -m venv "$$scratch/venv" && \
	"$$scratch/venv/bin/pip" install --quiet "$$scratch"/*.whl pytest $(OLDEST) && \
	cp -r examples/heat "$$scratch" && \
	XDG_CACHE_HOME="$$scratch/cache" $(MAKE) -C "$$scratch/heat" clean run PYOPT="$$scratch/venv/bin/pyopt" && \
	test ! -e "$$scratch/cache/pyopt" && \
	"$$scratch/venv/bin/pytest" --quiet test/unit/driver/test_python_api.py

lint: setup
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

format: setup
	$(VENV)/bin/ruff check --fix --silent --exit-zero
	$(VENV)/bin/ruff format --quiet

docs: setup
	$(VENV)/bin/python tools/generate_docs.py

clean:
	git clean -dfX
