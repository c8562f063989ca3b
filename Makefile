# Every target installs what it needs, through tools/provide.
ifeq ($(shell command -v micromamba),)
$(error micromamba is missing. Get it with: "$${SHELL}" <(curl -L micro.mamba.pm/install.sh))
endif

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.ONESHELL:
.SILENT:
.NOTPARALLEL:
.PHONY: build demo format lint unit scenarios test sanitized slow other-postgres other-mysql \
  test-full fuzz bench soak clean

POSTGRES ?= 18
OTHER_POSTGRES := 14 15 16 17
MYSQL ?= 8.4
OTHER_MYSQL := 8.0 9.6
FUZZ_SECONDS ?= 600
TARGET ?= headwater
JOBS ?= $(shell nproc)
BUILD := build
SANITIZE :=
COMPILER = $$tools/bin/x86_64-conda-linux-gnu-g++
ALIKE_IN_EACH_POSTGRES := $(addsuffix .py,catalog crashes formats history readers s3 tooling \
  upkeep write writers kafka files message_formats message_crashes growing_schemas envelopes \
  derived derived_errors derived_random backfill trees map lookups tpch)
QUICK := not full and not soak
# Scenarios often wait, so two of them share each core.
PYTEST = "$$python" -m pytest -n $$((2 * $(JOBS)))

define use_tools
tools=$$(tools/provide build)
export PATH=$$tools/bin:$$PATH CCACHE_DIR=$$(tools/provide cache)/ccache
endef
define use_python
python=$$(tools/provide python)/bin/python
export HEADWATER_TEST_POSTGRES=$(POSTGRES) HEADWATER_TEST_MYSQL=$(MYSQL)
endef

build:
	$(use_tools)
	mkdir -p $(BUILD)
	exec 9>$(BUILD)/.lock && flock 9
	if [ "$$(readlink $(BUILD)/tools)" != "$$tools" ]; then
	  rm -rf $(BUILD)/tools $(BUILD)/CMakeCache.txt $(BUILD)/CMakeFiles
	  cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$$tools" \
	    -DCMAKE_CXX_COMPILER="$(COMPILER)" \
	    -DHEADWATER_SANITIZE=$(SANITIZE)
	  ln -sfn "$$tools" $(BUILD)/tools
	fi
	ninja -C $(BUILD) -j $(JOBS) $(TARGET)

demo: build
	server=$$(tools/provide postgres $(POSTGRES))
	PATH=$$server/bin:$$PATH build/headwater demo

format:
	$(use_tools)
	find src bench fuzz -name '*.cc' -o -name '*.h' | xargs clang-format -i
	ruff format --quiet .

lint: build
	$(use_tools)
	$(use_python)
	find src bench fuzz -name '*.cc' -o -name '*.h' | xargs clang-format --dry-run --Werror
	ruff format --check .
	ruff check .
	mypy --python-executable "$$python"
	python tools/check_layers.py
	python tools/tidy.py

unit:
	$(MAKE) --no-print-directory build TARGET=all
	$(use_tools)
	ctest --test-dir $(BUILD) --output-on-failure -j $(JOBS)

scenarios:
	$(MAKE) --no-print-directory build TARGET='headwater store_test'
	$(use_python)
	$(PYTEST) -m '$(QUICK)'

# clang-tidy uses what time the scenarios leave.
test: unit
	nice -n 19 $(MAKE) --no-print-directory lint & lint=$$!
	trap 'wait' EXIT
	$(MAKE) --no-print-directory scenarios
	wait $$lint

sanitized:
	$(MAKE) --no-print-directory build BUILD=build-sanitized SANITIZE=address,undefined
	$(use_python)
	HEADWATER_BIN=$$PWD/build-sanitized/headwater $(PYTEST) -m '$(QUICK)' \
	  $(addprefix tests/test_,table.py stream.py copy.py types.py selection.py upkeep.py \
	  mysql_binlog.py mysql_types.py kafka.py files.py message_formats.py growing_schemas.py \
	  envelopes.py events.py derived.py derived_errors.py backfill.py trees.py map.py lookups.py)

test-full: test sanitized slow other-postgres other-mysql

slow: build
	$(use_python)
	$(PYTEST) -m full

other-postgres: build
	$(use_python)
	for version in $(OTHER_POSTGRES); do
	  HEADWATER_TEST_POSTGRES=$$version $(PYTEST) -m '$(QUICK) and not mysql' \
	    $(addprefix --ignore=tests/test_,$(ALIKE_IN_EACH_POSTGRES))
	done

other-mysql: build
	$(use_python)
	on_mysql() { $(PYTEST) -m '$(QUICK) and mysql'; }
	for version in $(OTHER_MYSQL); do HEADWATER_TEST_MYSQL=$$version on_mysql; done
	HEADWATER_TEST_MYSQL_SETTINGS='{"gtid_mode": "OFF", "binlog_row_metadata": "FULL"}' on_mysql

fuzz:
	$(MAKE) --no-print-directory build BUILD=build-fuzz SANITIZE=address,undefined,fuzzer-no-link \
	  COMPILER="$$(tools/provide fuzzer)/bin/clang++" TARGET=fuzzers
	$(use_python)
	"$$python" -m fuzz build-fuzz $(FUZZ_SECONDS) $(ONLY)

bench:
	$(MAKE) --no-print-directory build TARGET='headwater table_bench churn_bench kafka_discard mysql_discard'
	$(use_python)
	"$$python" -m bench $(ONLY)

soak: build
	$(use_python)
	"$$python" -m pytest -m soak

clean:
	rm -rf build build-sanitized build-fuzz
