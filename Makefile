# Each target first installs what it needs.

PYTHON ?= python3
VENV := .venv
PEERS := .venv-peers
BUILD := build/main
ORT := build/onnxruntime
PLUGIN := $(BUILD)/plugins/onnxruntime/libtenfold_onnxruntime.so

# Builds Tenfold in the folder $(2), and installs it into the environment $(1).
install = $(1)/bin/python -m pip install --quiet --no-compile --no-build-isolation -Cbuild-dir=$(2) \
  -Ccmake.define.TENFOLD_ONNXRUNTIME_ROOT=$(CURDIR)/$(ORT)
# Turns all but the extension on or off, as $(1) says, and chooses the instruction sets $(2).
parts = $(foreach part,MODELS CLI PLUGINS TESTS,-Ccmake.define.TENFOLD_BUILD_$(part)=$(1)) \
  -Ccmake.define.TENFOLD_INSTRUCTION_SETS=$(2)
build_tools = $(1)/bin/python -m pip install --quiet --no-compile --upgrade pip scikit-build-core nanobind numpy

# With these, checkouts in different folders share their compiled objects.
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := 1

# The environment variable that the benchmarks load their plain read from.
export TENFOLD_READ_CEILING := $(CURDIR)/$(BUILD)/bench/read_ceiling.so

.PHONY: demo test lint format test-peers bench sweep scaling build build-all build-cuda build-mac gpu-check \
  test-sanitizers test-arm test-arm-bits test-install fuzz peers packages clang clean

# It builds only the extension, with no models, for this machine's instruction set. `build` goes on
# from there.
demo: $(VENV)/ready
	@echo 'Building Tenfold; the first time takes about two minutes.'
	$(call install,$(VENV),$(BUILD)) $(call parts,OFF,native) .
	$(VENV)/bin/python examples/demo.py

test: build-all
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel 2
	$(VENV)/bin/python -m pytest -q --numprocesses 2 --dist worksteal
	@if [ -e $(PLUGIN) ]; then $(VENV)/bin/python -m pytest -q tests/plugin; \
	else echo 'Skipped the ONNX Runtime plugin: its headers could not be had.'; \
	  [ -z "$(REQUIRE_PLUGIN)" ]; fi

test-peers: peers
	$(PEERS)/bin/python -m pytest -q tests/peers

test-sanitizers: | packages clang
	scripts/sanitize.sh address
	scripts/sanitize.sh thread

fuzz: | packages clang
	scripts/sanitize.sh fuzz $(ARGS)

test-arm test-arm-bits: | packages
	scripts/install-packages.sh g++-aarch64-linux-gnu qemu-user
	scripts/test-arm.sh $(if $(filter test-arm,$@),all,bits) $(ARGS)

test-install: build/patchelf | packages
	scripts/install-packages.sh git
	PATH="$(CURDIR)/build/patchelf/bin:$$PATH" scripts/test-install.sh $(PYTHON)

# Compiles the CUDA back end, where a warning or a spilled register is an error. It needs no GPU.
build-cuda: build
	PYTHON=$(VENV)/bin/python scripts/gpu-check.sh build
	build/gpu/tests/cuda_runtime_tests
	build/gpu/tenfold info | grep '^cuda: ' | grep -v 'without'

build-mac: $(VENV)/ready $(ORT) | packages clang
	scripts/build-mac.sh $(VENV)

gpu-check:
	scripts/gpu-check.sh $(STEPS)

lint: build
	scripts/install-packages.sh clang-format-19 clang-tidy-22 git
	scripts/lint.sh $(VENV) $(BUILD)

format: build
	scripts/install-packages.sh clang-format-19 git
	git ls-files -z '*.c' '*.cpp' '*.cu' '*.h' '*.hpp' | xargs -0 clang-format-19 -i
	$(VENV)/bin/ruff format

bench: bench-workloads

sweep: bench-axis_sweep bench-family_sweep

scaling: bench-scaling

# This peer is built from source, and only one benchmark needs it.
bench-exact_sums: $(PEERS)/has-xsum

$(PEERS)/has-xsum: $(PEERS)/ready
	$(PEERS)/bin/python -m pip install --quiet xsum==2.0.0
	touch $@

# Runs the module of that name, in whichever folder of bench/ it lies.
bench-%: build-all peers
	PYTHONPATH=bench $(PEERS)/bin/python -m $(subst /,.,$(patsubst bench/%.py,%,$(wildcard bench/*/$*.py))) $(ARGS)

build: $(VENV)/ready $(ORT)
	@echo 'Building Tenfold; the first time takes several minutes.'
	$(call install,$(VENV),$(BUILD)) $(call parts,ON,all) '.[test,lint]'

build-all: build
	cmake --build $(BUILD)

peers: $(PEERS)/ready $(ORT)
	$(call install,$(PEERS),build/peers) '.[test,bench]'

$(VENV)/ready: | packages
	$(PYTHON) -m venv $(VENV)
	$(call build_tools,$(VENV))
	touch $@

# conda-forge's PyTorch for the CPU is small; without conda, pip fetches one of several GB.
$(PEERS)/ready: | packages
	rm -rf $(PEERS)
	if conda=$$(command -v micromamba || command -v conda); then \
	  $$conda create --yes --quiet --prefix $(CURDIR)/$(PEERS) --override-channels \
	    --channel conda-forge python=3.12 pip pytorch-cpu; \
	else $(PYTHON) -m venv $(PEERS); fi
	$(call build_tools,$(PEERS))
	touch $@

# Only its headers are used. Without conda, CMake downloads them.
$(ORT):
	if conda=$$(command -v micromamba || command -v conda); then \
	  $$conda create --yes --quiet --prefix $(CURDIR)/$@ --override-channels --channel conda-forge \
	    --no-deps 'onnxruntime-cpp=1.24.2=*cpu*'; fi

# auditwheel needs 0.14.5, which is newer than Debian 12's. Without conda, it must be on the path.
build/patchelf:
	if conda=$$(command -v micromamba || command -v conda); then \
	  $$conda create --yes --quiet --prefix $(CURDIR)/$@ --override-channels --channel conda-forge \
	    patchelf; fi

packages:
	@scripts/install-packages.sh g++ cmake ninja-build ccache pkg-config python3-dev python3-venv \
	  libhwy-dev libfmt-dev libcli11-dev libprotozero-dev nlohmann-json3-dev \
	  libflatbuffers-dev libpugixml-dev libzip-dev libgtest-dev libbenchmark-dev graphviz locales

clang:
	@scripts/install-packages.sh clang-19 libclang-rt-19-dev llvm-19

clean:
	rm -rf build $(VENV) $(PEERS)
