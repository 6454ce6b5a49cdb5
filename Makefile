# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The commands that a user types. Kbuild says what the modules are made of.

# The running kernel's headers, or else the newest that are installed.
KDIR ?= $(firstword $(wildcard /lib/modules/$(shell uname -r)/build) \
	$(shell printf '%s\n' /lib/modules/*/build | sort -rV))
release := $(shell cut -sd'"' -f2 $(KDIR)/include/generated/utsrelease.h 2>/dev/null)
kernel := $(realpath $(KDIR)) $(release)
option = $(shell grep -s '^CONFIG_$(1)=' $(KDIR)/include/config/auto.conf)
needed := INFINIBAND_USER_ACCESS INFINIBAND_ADDR_TRANS INFINIBAND_VIRT_DMA IPV6 NETFILTER \
	NET_UDP_TUNNEL
lacking = $(strip $(foreach name,$(needed),$(if $(call option,$(name)),,CONFIG_$(name))))
kbuild := -C $(KDIR) M=$(CURDIR)

# Left to itself, kbuild's clean would also sweep the guests' trees under build/.
kbuild_clean := $(kbuild) clean RCS_FIND_IGNORE='\( -name .git -o -path $(CURDIR)/build \) -prune -o'

MAKEFLAGS += --no-print-directory
.PHONY: modules rdma_rxe.ko headers install uninstall clean demo test test-full lint bench bench-native deb compile_commands.json help

modules: ## build the modules for the kernel in KDIR (the default)
modules rdma_rxe.ko: headers
	@if [ -e .kernel ] && [ "$$(cat .kernel)" != '$(kernel)' ]; then $(MAKE) $(kbuild_clean); fi
	@echo '$(kernel)' >.kernel
	@$(MAKE) $(kbuild) $@

headers:
	$(if $(release),,$(error No kernel headers in $(KDIR): install linux-headers-amd64, or set KDIR))
	$(if $(filter 6.1,$(firstword $(shell printf '%s\n' 6.1 '$(release)' | sort -V))),,\
		$(error Linux $(release) is too old: the oldest that works is 6.1))
	$(if $(call option,PREEMPT_RT),$(error Linux $(release) has PREEMPT_RT, which must be off))
	$(if $(lacking),$(error Linux $(release) lacks $(lacking)))

MODULES = $(basename $(filter-out %_kunit.ko,$(shell ls *.ko)))

install: modules ## install them, or those in MODULES, ahead of that kernel's stock modules
	@DESTDIR='$(DESTDIR)' scripts/install $(KDIR) $(release) $(MODULES)

uninstall: headers ## bring that kernel's stock modules back
	rm -f $(patsubst %,$(DESTDIR)/lib/modules/$(release)/updates/%.ko,rdma_rxe ib_ipoib eth_ipoib)
	$(if $(DESTDIR),,/sbin/depmod $(release))

clean: ## remove all that was built, but for what is in ~/.cache/rxepp
	@$(if $(release),$(MAKE) $(kbuild_clean))
	rm -rf build .kernel compile_commands.json

demo: ## boot two guests and move traffic over rxe0 and ib0
	@scripts/setup lab
	@qemu-test/demo

test: ## linters, host tests, KUnit and system tests
	@scripts/setup test
	@qemu-test/check

test-full: ## the same, and the slow system tests
	@scripts/setup test-full
	@qemu-test/check --full

lint: ## the linters alone
	@scripts/setup lint
	@qemu-test/check lint

bench: ## compare with the stock driver; BENCH passes options, such as --help
	@scripts/setup bench
	@qemu-test/bench $(BENCH)

bench-native: ## the same on the real CPU, under User-Mode Linux, and with siw too
	@scripts/setup bench
	@qemu-test/bench --kernel uml $(BENCH)

deb: ## build the Debian packages, in build/deb
	@scripts/setup deb
	rm -rf build/deb
	rsync -a --mkpath --exclude=.git --exclude-from=.gitignore ./ build/deb/rxepp
	cd build/deb/rxepp && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign

compile_commands.json: ## tell clangd how each C and C++ file is compiled
	@scripts/setup lint
	@echo none >.kernel # so that every file is compiled again
	cmake -S tests -B build/host -G Ninja
	cp build/host/$@ $@
	bear --append -- $(MAKE) modules

help: ## show this list
	@sed -n 's/^\([a-z_.-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 23

# Absent from some copies of the sources.
-include switch/switch.mk tests/host.mk
