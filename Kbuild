# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The modules land at the top of the tree. Run the Makefile beside this file, not this one.

ccflags-y := -Werror -I$(src)/include -I$(obj)/generated
ccflags-y += $(if $(CONFIG_DEBUG_SPINLOCK)$(CONFIG_DEBUG_LOCK_ALLOC),-DKXX_LARGE_LOCKS)
# Without a version, DKMS would take a module for the kernel's own and not install it.
ccflags-y += -DRXEPP_VERSION='$(shell sed -n 's/^PACKAGE_VERSION=//p' $(src)/dkms.conf)'
clean-files := generated

# Differences between kernels. scripts/probe says how they are found.
probes := $(src)/include/compat/probes
probe_flags = $(NOSTDINC_FLAGS) $(LINUXINCLUDE) -include $(srctree)/include/linux/compiler_types.h \
	$(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS) $(KBUILD_CFLAGS_MODULE) -DKBUILD_MODNAME='"probe"'

quiet_cmd_probe = PROBE   $@
      cmd_probe = mkdir -p $(@D); $(src)/scripts/probe $(probes) $(CC) $(probe_flags) > $@

$(obj)/generated/have.h: $(wildcard $(probes)/*) FORCE
	$(call if_changed,probe)
targets += generated/have.h

# C++ takes the kernel's own flags, less those that only C knows, so that it keeps up with
# IBT, return thunks and the sanitizers. BTF's generator cannot read C++ debug information.
c_only := -std=% -Wstrict-prototypes -Wmissing-prototypes -Werror=strict-prototypes \
	-Werror=implicit-% -Wno-pointer-sign -Werror=incompatible-pointer-types \
	-Werror=designated-init -Wdeclaration-after-statement -Wno-override-init -Wenum-conversion \
	-fms-extensions -W%unterminated-string-initialization
# Without SSE, GCC clears and copies even a small object with a string instruction, which takes
# longer to start than plain moves take to finish.
short_moves := unrolled_loop:256:noalign,libcall:-1:noalign
cxx_tuning := $(call cc-option,-mmemset-strategy=$(short_moves) -mmemcpy-strategy=$(short_moves))
cxx_flags = $(filter-out $(c_only),$(_c_flags) $(modkern_cflags)) -std=gnu++20 -nostdinc \
	-ffreestanding -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-gnu-unique \
	-fno-lifetime-dse $(cxx_tuning) $(if $(CONFIG_ARM64),-mno-outline-atomics) \
	$(if $(CONFIG_DEBUG_INFO_BTF),-g0)

# A module's C++ is one translation unit: two that share a template would leave objtool's and
# ftrace's tables pointing into discarded sections. The partial link then folds the sections
# that each template has to itself.
quiet_cmd_cxx = CXX [M] $@
      cmd_cxx = printf '\#include "%s"\n' $(cxx_sources) > $(@:.o=.cc); \
	$(CC) -x c++ -Wp,-MMD,$(depfile) $(cxx_flags) -c -o $@.tmp $(@:.o=.cc); \
	$(LD) -r --force-group-allocation -T $(src)/scripts/cxx.lds -o $@ $@.tmp; rm $@.tmp; \
	$(src)/scripts/check-cxx $@ $(if $(CONFIG_CONSTRUCTORS),--instrumented) $(cmd_objtool)

$(obj)/generated/%_cxx.o: $(obj)/generated/have.h FORCE
	$(call if_changed_dep,cxx)

# $(call module,name,folder): name.ko from every C and C++ file in the folder and those below it.
sources = $(sort $(wildcard $(src)/$(1)/*.$(2) $(src)/$(1)/*/*.$(2)))
define module
obj-m += $(1).o
$(1)-c := $(patsubst $(src)/%.c,%.o,$(filter-out %.mod.c,$(call sources,$(2),c)))
$(1)-y := $$($(1)-c) $(if $(call sources,$(2),cpp),generated/$(1)_cxx.o)
$(obj)/generated/$(1)_cxx.o: private cxx_sources := $(abspath $(call sources,$(2),cpp))
$$(addprefix $(obj)/,$$($(1)-c)): $(obj)/generated/have.h
$$(foreach o,$$($(1)-c),$$(eval CFLAGS_$$o += -I$(src)/$(2) $(3) -include $(obj)/generated/have.h))
CFLAGS_generated/$(1)_cxx.o += -I$(src)/$(2) $(3)
endef

rxe := drivers/infiniband/sw/rxe
ipoib := drivers/infiniband/ulp/ipoib
eipoib := drivers/net/eipoib

# A package has the sources of only some.
$(if $(call sources,$(rxe)/linux,c),$(eval $(call module,rdma_rxe,$(rxe))))
$(if $(call sources,$(ipoib)/linux,c),$(eval $(call module,ib_ipoib,$(ipoib))))
$(if $(call sources,$(eipoib)/linux,c),$(eval $(call module,eth_ipoib,$(eipoib))))

# kunit/name/ is name_kunit.ko.
ifdef RXEPP_KUNIT
$(foreach suite,$(notdir $(wildcard $(src)/kunit/*)),\
	$(eval $(call module,$(suite)_kunit,kunit/$(suite),-I$(src)/$($(suite)))))
endif
