# Debian's pandas and matplotlib are for Debian's own Python, which may not be first on the PATH.
PYTHON ?= /usr/bin/python3
PYTHON_FILES := $(sort $(shell find python $(wildcard tests examples) -name '*.py'))

.PHONY: lint-python test-python
lint-python: ## check the Python module and its types; needs flake8 and mypy
	flake8 --max-line-length 100 $(PYTHON_FILES)
	mypy --strict --ignore-missing-imports --cache-dir $(BUILD)/mypy $(PYTHON_FILES)

test-python: $(BUILD)/kvsim ## test the Python module and its example; needs pandas and matplotlib
	KVSIM=$(BUILD)/kvsim PYTHONPATH=python PYTHONDONTWRITEBYTECODE=1 MPLBACKEND=Agg \
		$(PYTHON) tests/python/test_module.py
