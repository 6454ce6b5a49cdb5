# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The long runs on the host, each in a build tree of its own. docs/simulator.md describes them.

SEEDS ?= 100000
FIRST_SEED ?= 1
FUZZERS ?= packets rings rules subnet ipoib eipoib
FUZZ_SECONDS ?= 60
HOST_JOBS ?= $(shell nproc)

# $(call host_build,CMake options,ninja targets)
define host_build
@scripts/setup test
@cmake -S tests -B build/$@ -G Ninja --log-level=WARNING $(1) >/dev/null
@ninja -C build/$@ -j$(HOST_JOBS) $(2)
endef

.PHONY: soak coverage fuzz bench-host

bench-host: ## time the CRC against ISA-L and libdeflate, and count the core's instructions
	$(call host_build,-DSANITIZE=OFF,crc_bench core_bench)
	@build/$@/bench/crc_bench --benchmark_repetitions=5 --benchmark_min_time=0.1 \
		--benchmark_enable_random_interleaving --benchmark_report_aggregates_only | \
		grep _median | sort -t/ -k2,2n
	@tests/bench/instructions build/$@/bench/core_bench

soak: ## run the simulator on SEEDS seeds
	$(call host_build,-DSANITIZE=OFF,rxe_sim)
	@build/soak/rxe/rxe_sim $(FIRST_SEED) $(SEEDS)

coverage: ## print how much of the C++ cores the host tests run
	$(call host_build,-DSANITIZE=OFF -DCOVERAGE=ON)
	@find build/coverage -name '*.gcda' -delete
	@ctest --test-dir build/coverage -j$(HOST_JOBS) --output-on-failure >build/coverage/log || \
		{ cat build/coverage/log; exit 1; }
	@gcovr --root . --filter drivers/ --fail-under-line 90 build/coverage

fuzz: ## run each of FUZZERS for FUZZ_SECONDS
	$(call host_build,-DFUZZ=ON -DCMAKE_CXX_COMPILER=clang++,$(FUZZERS:%=fuzz_%))
	@set -e; for name in $(FUZZERS); do \
		mkdir -p build/fuzz/corpus/$$name; \
		build/fuzz/fuzz/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -max_len=2048 -timeout=60 \
			-print_final_stats=1 -artifact_prefix=build/fuzz/$$name- build/fuzz/corpus/$$name; \
	done
