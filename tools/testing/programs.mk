# SPDX-License-Identifier: GPL-2.0
# Builds the C programs that run in a guest: the PD library, the samples, and
# the workloads of the selftests and benchmarks. A program is one C file, or
# one directory under samples/.
#
# O: where objects go. UAPI: the patched kernel's headers. DESTDIR: the prefix.

CC := clang
CFLAGS := -O2 -g -Wall -Wextra -Werror -fPIC -D_GNU_SOURCE -MD -MP -isystem $(UAPI) -Ilib -Isamples
LDLIBS := -Wl,--as-needed -libverbs -lrdmacm -pthread

library := $(O)/librdma-pd-share.so.1
files := $(wildcard samples/*.c tools/testing/selftests/*.c tools/testing/bench/*.c)
directories := $(patsubst %/,%,$(sort $(dir $(wildcard samples/*/*.c))))
programs := $(addprefix $(O)/,$(files:.c=) $(directories:=/program))
objects = $(patsubst %.c,$(O)/%.o,$(wildcard $1/*.c))

.PHONY: install
install: $(programs) $(library)
	install -Dt $(DESTDIR)/bin $(addprefix $(O)/,$(files:.c=))
	$(foreach d,$(directories),install $(O)/$d/program $(DESTDIR)/bin/$(notdir $d) &&) true
	install -Dt $(DESTDIR)/lib $(library)
	ln -sf $(notdir $(library)) $(DESTDIR)/lib/librdma-pd-share.so
	install -Dm644 -t $(DESTDIR)/include lib/rdma_pd_share.h
	mkdir -p $(DESTDIR)/lib/pkgconfig
	sed 's,@PREFIX@,/usr/local,; s,@LIBDIR@,/usr/local/lib,' lib/librdma-pd-share.pc.in \
		>$(DESTDIR)/lib/pkgconfig/librdma-pd-share.pc

$(O)/%.o: %.c $(firstword $(MAKEFILE_LIST))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -c -o $@ $<

$(library): $(call objects,lib) lib/rdma_pd_share.map
	$(CC) -shared -Wl,-soname,$(@F),--version-script=lib/rdma_pd_share.map -o $@ \
		$(filter %.o,$^) -libverbs

$(addprefix $(O)/,$(files:.c=)): %: %.o $(library)
	$(CC) -o $@ $< $(LDLIBS) $(library)

.SECONDEXPANSION:
$(addprefix $(O)/,$(directories:=/program)): $(O)/%/program: $$(call objects,$$*) $(library)
	$(CC) -o $@ $(filter %.o,$^) $(LDLIBS) $(library)

-include $(shell find $(O) -name '*.d' 2>/dev/null)
