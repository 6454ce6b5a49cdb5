# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# rxepp-switch, from its own sources and the parts of the driver's core that it shares.

SWITCH ?= build/rxepp-switch
PREFIX ?= /usr/local
UNITS ?= $(PREFIX)/lib/systemd/system
CXXFLAGS ?= -O2 -g

switch_core := drivers/infiniband/sw/rxe
switch_sources := $(wildcard switch/*.cpp) $(addprefix $(switch_core)/,subnet/end_port.cpp \
	subnet/link_state.cpp subnet/performance.cpp wire/crc.cpp wire/envelope.cpp wire/header.cpp)
switch_objects := $(switch_sources:%.cpp=$(SWITCH).objects/%.o)

.PHONY: switch install-switch

switch: $(SWITCH) ## build the InfiniBand switch, as build/rxepp-switch

install-switch: $(SWITCH) ## install it under PREFIX, with its systemd unit and manual page
	install -D -t $(DESTDIR)$(PREFIX)/bin $(SWITCH)
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man8 switch/rxepp-switch.8
	install -D -m 644 -t $(DESTDIR)$(UNITS) switch/rxepp-switch@.service

$(SWITCH): $(switch_objects)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) -o $@ $^

$(SWITCH).objects/%.o: %.cpp
	@mkdir -p $(@D)
	$(CXX) -std=gnu++20 -Wall -Wextra -Werror -Wno-missing-field-initializers -Iinclude \
		-I$(switch_core) $(CPPFLAGS) $(CXXFLAGS) -MMD -MP -c -o $@ $<

-include $(switch_objects:.o=.d)
