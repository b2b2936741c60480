# Each target installs what it needs into a virtual environment of its own.
PYTHON ?= python3

.PHONY: demo test lint docs benchmarks

demo: .venv-demo/installed
	.venv-demo/bin/python vignettes/engel.py
	mkdir -p output
	.venv-demo/bin/qreg report data/engel.csv "foodexp ~ income" -o output/report.html

test: .venv-test/installed
	.venv-test/bin/pytest -n auto -q

lint: .venv-lint/installed
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy

docs: .venv-docs/installed
	NO_MKDOCS_2_WARNING=1 .venv-docs/bin/mkdocs build --strict

benchmarks: .venv-benchmarks/installed
	.venv-benchmarks/bin/python -m benchmarks

.venv-%/installed: setup.cfg
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install --quiet --editable ".$(if $(filter demo,$*),,[$*])"
	touch $@
