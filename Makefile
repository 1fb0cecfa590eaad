PYTHON ?= python3
BIN := .venv/bin
INSTALL = -m pip install --quiet --disable-pip-version-check
NPM_INSTALL = npm install --no-package-lock --ignore-scripts --omit=optional --no-audit --no-fund
APPS := $(addprefix tests/features/marine/signalk/apps/node_modules/,\
	@mxtommy/kip@4.8.5 @signalk/freeboard-sk@3.5.0 @signalk/instrumentpanel@0.26.0)

.PHONY: demo test test-all test-core lint bench soak soak-memory power-cuts fuzz installs

demo: .venv/runnable
	$(BIN)/upriver demo demo

test: MARKS = not thorough
test test-all: .venv/installed .venv/cf-checker tests/features/marine/signalk/node_modules/installed $(APPS)
	$(BIN)/pytest --numprocesses auto --dist worksteal -m "$(MARKS)"

test-core: .venv/installed
	$(BIN)/pytest --numprocesses auto --dist worksteal -m "not (server or browser or slow)" \
		$(addprefix tests/,model collect decode correct suggest store engine api publish service web cli promises)

soak: .venv/installed
	SOAK_KILLS=$(or $(SOAK_KILLS),200) $(BIN)/pytest --capture=no -o faulthandler_timeout=0 tests/soak

power-cuts: .venv/installed
	PYTHONPATH=tests $(BIN)/python -m power.long_run --cuts $(or $(CUTS),10000) --seed $(or $(SEED),0) $(ONLY)

soak-memory: .venv/installed
	$(BIN)/pytest --capture=no -o faulthandler_timeout=0 tests/soak/steady.py -k "$(ONLY)"

fuzz: .venv-fuzz/installed
	.venv-fuzz/bin/python -m fuzz $(ONLY)

installs:
	PYTHON=$(PYTHON) .ci/installs wheel git

lint: .venv/installed .ci/eslint/node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	.ci/eslint/node_modules/.bin/eslint --config .ci/eslint/config.mjs --max-warnings 0 src tests

bench: .venv-bench/installed bench/peers/node_modules/installed
	.venv-bench/bin/python -m bench $(ONLY)

.venv/runnable: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) --constraint constraints.txt --editable '.[hazards]'
	touch $@

.venv/installed: .venv/runnable
	$(BIN)/python $(INSTALL) --constraint constraints.txt --editable '.[dev]'
	touch $@

# On Arm, the checker's cf-units is compiled against UDUNITS (Debian's libudunits2-dev). Without
# that, the tests that need the checker say so.
.venv/cf-checker: .venv/installed
	-UDUNITS2_XML_PATH=/usr/share/xml/udunits/udunits2.xml \
		$(BIN)/python $(INSTALL) --constraint constraints.txt compliance-checker && touch $@

# The peers pin older libraries, so they have an environment of their own.
.venv-bench/installed: pyproject.toml
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python $(INSTALL) --editable '.[bench]'
	touch $@

# On some machines atheris must be compiled, with clang, so the tests do without it.
.venv-fuzz/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv-fuzz
	.venv-fuzz/bin/python $(INSTALL) --constraint constraints.txt --editable '.[all]' 'atheris>=3'
	touch $@

# Without npm, the tests and benchmarks that need these packages say so, and `make lint` fails.
%/node_modules/installed: %/package.json
	if command -v npm >/dev/null; then $(NPM_INSTALL) --prefix $* && touch $@; fi

# The apps run in a browser, so their packages are unpacked without what they depend on.
tests/features/marine/signalk/apps/node_modules/%:
	if command -v npm >/dev/null; then mkdir -p $@.part && cd $@.part \
		&& tar -xzf "$$(npm pack --silent $*)" --strip-components 1 && rm *.tgz \
		&& cd - && mv $@.part $@; fi
