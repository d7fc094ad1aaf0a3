# Needs Python 3.11 or later and a C compiler. Everything else is installed into .venv and .tox.

PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PACKAGES := core sdk plugins/python plugins/c plugins/host plugins/openmp plugins/highway \
    plugins/tune plugins/cli
MEMBERS := core sdk $(dir $(wildcard plugins/*/pyproject.toml))
UV := $(BIN)/uv
TOOLCHAINS := clang-19 libomp-19-dev libclang-rt-19-dev g++ libhwy-dev \
    lld-19 g++-riscv64-linux-gnu qemu-user chromium graphviz
# With pgvector, from conda-forge. It runs as another user if root starts it, so all must reach it.
POSTGRES ?= /opt/docc-postgres
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo install dist test toolchains clean

# Compile a few kernels and time them beside NumPy.
demo: install
	$(BIN)/docc demo

# An editable install of the CPU packages, with the command in .venv/bin/docc.
install: $(VENV)/.installed

# A wheel of each package, in dist/. The root's would name the others by their paths here.
dist: $(VENV)/.tools
	rm -f dist/docc_*.whl
	for each in $(MEMBERS); do $(UV) build --quiet --wheel --out-dir dist $$each || exit; done
	@ls dist/*.whl

# Lint, tests and the check of the installed packages. One part: make test TOX_ARGS="-e lint".
test: $(VENV)/.tools
	$(BIN)/tox run-parallel --parallel 2 --parallel-live $(TOX_ARGS)

# The optional system packages, on Debian and Ubuntu.
toolchains:
	@if [ "$$(dpkg-query -W -f='$${db:Status-Status}\n' $(TOOLCHAINS) 2>&1 | sort -u)" = installed ]; \
	then echo "Already installed: $(TOOLCHAINS)"; \
	else set -x; $(SUDO) apt-get update && \
	    $(SUDO) env DEBIAN_FRONTEND=noninteractive \
	    apt-get install --yes --no-install-recommends $(TOOLCHAINS); \
	fi
	@if [ -x $(POSTGRES)/bin/initdb ]; then echo "Already installed: $(POSTGRES)"; \
	elif mamba=$$(command -v micromamba); then set -x; \
	    $(SUDO) "$$mamba" create --yes --quiet --prefix $(POSTGRES) --channel conda-forge \
	    postgresql pgvector; \
	else echo "Install micromamba, or set POSTGRES to a folder with bin/initdb and pgvector."; exit 1; \
	fi

clean:
	rm -rf $(VENV) .tox dist

$(VENV)/.tools:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	"docc needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "tox>=4.22" tox-uv uv
	touch $@

$(VENV)/.installed: $(VENV)/.tools $(PACKAGES:%=%/pyproject.toml)
	$(UV) pip install --quiet --python $(BIN)/python $(PACKAGES:%=--editable %)
	touch $@
