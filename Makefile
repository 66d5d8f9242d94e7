# Every target does its own set-up. Options: ROS_DISTRO=jazzy, PYTHON=python3.10, PYTEST_ARGS=...
# INSTALLER=uv sets up in under half the time, but does not read pip's configuration.
PYTHON ?= python3
INSTALLER ?= pip
# Live tests spend a third of their time waiting, so three workers suit two cores.
PYTEST_ARGS ?= -n 3 --dist worksteal

ifeq ($(ROS_VERSION),2)
# ROS is sourced: pip brings no ROS wheels, and colcon builds the messages.
VENV ?= .venv-colcon-$(ROS_DISTRO)
VENV_FLAGS := --system-site-packages
ACTIVATE := . $(VENV)/colcon/install/local_setup.sh && . $(VENV)/bin/activate
else
VENV ?= .venv$(addprefix -,$(filter-out kilted,$(ROS_DISTRO)))
ACTIVATE := . $(VENV)/bin/activate
endif

export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST
# Inherited from another environment, this would stop the ROS wheels from finding their libraries.
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE
# Many containers set this, and each process of a run would then compile every module again.
unexport PYTHONDONTWRITEBYTECODE

# OpenBLAS's idle threads spin, which takes time from the tests that run beside them.
test test-quick test-install test-sanitizers: export OPENBLAS_NUM_THREADS := 1

# An install compiles again only what has changed.
export BM_SENSORS_BUILD_CACHE := $(abspath $(VENV))/built

# Python compiles the modules that it loads, which are few of those installed.
INSTALL_pip := pip install --no-compile
INSTALL_uv := uv pip install

# The install is editable, so only these files call for another one.
BUILD_INPUTS := CMakeLists.txt package.xml pyproject.toml requirements.txt setup.py $(shell find cmake msg srv)
# The demo needs none of the tools for tests and docs.
ifeq ($(or $(MAKECMDGOALS),demo),demo)
INSTALLED := $(VENV)/.installed
else
INSTALLED := $(VENV)/.installed-with-tools
EXTRAS := [test,docs]
endif
NATIVE_INPUTS := $(shell find native -type f)
READY := $(VENV)/.compiled

.PHONY: docs demo test test-quick test-install test-sanitizers lint setup

demo: $(READY)
	$(ACTIVATE) && bm-sensors run --duration 5
	$(ACTIVATE) && bm-sensors record -o out/demo --force
	$(ACTIVATE) && bm-sensors report out/demo
	@echo
	@echo 'To see the robot and drive it in your browser:'
	@echo '    $(ACTIVATE) && bm-sensors run --view'

test: $(READY)
	$(ACTIVATE) && python -m pytest $(PYTEST_ARGS)

test-quick: $(READY)
	$(ACTIVATE) && python -m pytest -m 'not live and not slow' $(PYTEST_ARGS)

test-install: $(READY)
	$(ACTIVATE) && BM_SENSORS_TEST_INSTALL=1 python -m pytest test/test_install.py

test-sanitizers: $(READY)
	$(ACTIVATE) && sh tools/run_sanitizers.sh $(VENV)/sanitized

lint: $(READY)
	$(ACTIVATE) && ruff check .
	$(ACTIVATE) && ruff format --check .
	$(ACTIVATE) && clang-format --dry-run --Werror $(filter %pp,$(NATIVE_INPUTS))
	$(ACTIVATE) && mypy --strict bm_sensors
	$(ACTIVATE) && lint-imports --no-cache

docs: $(READY)
	$(ACTIVATE) && mkdocs build
	@echo 'Open out/site/index.html in a browser.'

setup: $(READY)

# The install compiles native/ too, so this only follows later changes to it.
$(READY): $(NATIVE_INPUTS) | $(INSTALLED)
	$(ACTIVATE) && if [ -n "$$(find native -newer $@)" ]; then \
		sh tools/build_native.sh $(VENV)/native bm_sensors/core; fi
	touch $@

$(INSTALLED): $(BUILD_INPUTS)
	sh tools/install_system_packages.sh
	test -x $(VENV)/bin/pip || $(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	@echo 'Installing the dependencies and building the messages takes a few minutes.'
ifeq ($(INSTALLER),uv)
	$(VENV)/bin/python -m pip install --quiet uv
endif
	$(VENV)/bin/python -m $(INSTALL_$(INSTALLER)) --quiet --editable '.$(EXTRAS)'
ifeq ($(ROS_VERSION),2)
	colcon --log-base $(VENV)/colcon/log build --symlink-install --base-paths . \
		--build-base $(VENV)/colcon/build --install-base $(VENV)/colcon/install \
		--cmake-args -DPython3_EXECUTABLE="$(abspath $(VENV))/bin/python"
endif
	@$(ACTIVATE) && python -c 'import rclpy' 2>/dev/null || \
		echo 'Installed without ROS: live nodes will not run here. See docs/install.md.'
	touch $(VENV)/.installed $@ $(READY)
