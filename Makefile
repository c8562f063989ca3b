# Every target installs what it needs, through tools/provide.
ifeq ($(shell command -v micromamba),)
$(error micromamba is missing. Get it with: "$${SHELL}" <(curl -L micro.mamba.pm/install.sh))
endif

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.ONESHELL:
.SILENT:
.NOTPARALLEL:
.PHONY: build demo format lint unit scenarios test test-full bench soak clean

POSTGRES ?= 18
OTHER_POSTGRES := 14 15 16 17
TARGET ?= headwater
JOBS ?= $(shell nproc)

define use_tools
tools=$$(tools/provide build)
export PATH=$$tools/bin:$$PATH CCACHE_DIR=$$(tools/provide cache)/ccache
endef
define use_python
python=$$(tools/provide python)/bin/python
export HEADWATER_TEST_POSTGRES=$(POSTGRES)
endef

build:
	$(use_tools)
	mkdir -p build
	exec 9>build/.lock && flock 9
	if [ "$$(readlink build/tools)" != "$$tools" ]; then
	  rm -rf build/CMakeCache.txt build/CMakeFiles
	  cmake -S . -B build -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$$tools" \
	    -DCMAKE_CXX_COMPILER="$$tools/bin/x86_64-conda-linux-gnu-g++"
	  ln -sfn "$$tools" build/tools
	fi
	ninja -C build -j $(JOBS) $(TARGET)

demo: build
	server=$$(tools/provide postgres $(POSTGRES))
	PATH=$$server/bin:$$PATH build/headwater demo

format:
	$(use_tools)
	find src bench -name '*.cc' -o -name '*.h' | xargs clang-format -i
	ruff format --quiet .

lint: build
	$(use_tools)
	$(use_python)
	find src bench -name '*.cc' -o -name '*.h' | xargs clang-format --dry-run --Werror
	ruff format --check .
	ruff check .
	mypy --python-executable "$$python"
	python tools/check_layers.py
	python tools/tidy.py

unit:
	$(MAKE) --no-print-directory build TARGET=all
	$(use_tools)
	ctest --test-dir build --output-on-failure -j $(JOBS)

scenarios: build
	$(use_python)
	"$$python" -m pytest -n $(JOBS) -m 'not full and not soak'

test: unit lint scenarios

test-full: test
	$(use_python)
	"$$python" -m pytest -n $(JOBS) -m full
	for version in $(OTHER_POSTGRES); do
	  HEADWATER_TEST_POSTGRES=$$version "$$python" -m pytest -n $(JOBS) -m 'not full and not soak'
	done

bench:
	$(MAKE) --no-print-directory build TARGET='headwater table_bench'
	$(use_python)
	"$$python" -m bench $(ONLY)

soak: build
	$(use_python)
	"$$python" -m pytest -m soak

clean:
	rm -rf build
