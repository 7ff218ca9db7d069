# SPDX-License-Identifier: GPL-2.0
# Builds the C programs that run in a guest: the PD library, the samples, and
# the workloads of the selftests and benchmarks. A program is one C file, or
# one directory with a main.c. What several share is linked from an archive.
#
# O: where objects go. DESTDIR: the root to install into. UAPI: the patched
# kernel's headers; without them, only what runs on a stock kernel is built. CARDS:
# what vm/card-headers has taken from its source. SYSROOT: an arm64 root that CC
# builds against.

PREFIX := /usr/local
BINDIR := $(PREFIX)/bin
LIBDIR := $(PREFIX)/lib

tests := tools/testing/selftests/programs

CC := clang
PKG_CONFIG := $(if $(SYSROOT),PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/aarch64-linux-gnu/pkgconfig) pkg-config
CFLAGS := -O2 -g -Wall -Wextra -Werror -fPIC -D_GNU_SOURCE -MD -MP -Ilib -Isamples
CFLAGS += -I$(tests)/support
LDLIBS := -Wl,--as-needed -libverbs -lrdmacm -lfuse3 -pthread

ifdef UAPI
CFLAGS += -isystem $(UAPI) -DSHARED_PDS
library := $(O)/librdma-pd-share.so.1
shared := samples/rds_helpers.c $(wildcard $(tests)/support/*.c)
archive := $(O)/libshared.a
samples := $(filter-out $(shared),$(wildcard samples/*.c))
workloads := $(wildcard $(tests)/*.c tools/testing/bench/*.c)
agents := $(tests)/pd_agent
else
samples := samples/mpi_sum.c
workloads := $(addprefix $(tests)/,awkward_job.c hold_objects.c reader_workload.c refused_calls.c \
	slow_files.c)
endif
files := $(samples) $(workloads)
# Jobs on libraries that nothing else here uses.
jobs := $(O)/mpich_steps $(O)/ompi_steps $(O)/gloo_sum
directories := $(patsubst %/main.c,%,$(wildcard samples/*/main.c))
objects = $(patsubst %.c,$(O)/objects/%.o,$(wildcard $1/*.c))
install_directories = $(foreach d,$1,install $(O)/$d.program $(DESTDIR)$(BINDIR)/$(notdir $d) &&) true

.PHONY: install install-library install-samples
install: $(workloads:%.c=$(O)/%) $(agents:%=$(O)/%.program) $(if $(library),install-library) \
		install-samples $(jobs)
	install -Dt $(DESTDIR)$(BINDIR) $(workloads:%.c=$(O)/%) $(jobs)
	$(call install_directories,$(agents))

install-samples: $(samples:%.c=$(O)/%) $(directories:%=$(O)/%.program)
	install -Dt $(DESTDIR)$(BINDIR) $(samples:%.c=$(O)/%)
	$(call install_directories,$(directories))

install-library: $(library)
	install -Dt $(DESTDIR)$(LIBDIR) $(library)
	ln -sf $(notdir $(library)) $(DESTDIR)$(LIBDIR)/librdma-pd-share.so
	install -Dm644 -t $(DESTDIR)$(PREFIX)/include lib/rdma_pd_share.h
	mkdir -p $(DESTDIR)$(LIBDIR)/pkgconfig
	sed 's,@PREFIX@,$(PREFIX),; s,@LIBDIR@,$(LIBDIR),' lib/librdma-pd-share.pc.in \
		>$(DESTDIR)$(LIBDIR)/pkgconfig/librdma-pd-share.pc

$(O)/objects/$(tests)/card_context.o: CFLAGS += -isystem $(CARDS) -Wno-sign-compare
$(O)/objects/samples/mpi_sum.o: CFLAGS += $(shell $(PKG_CONFIG) --cflags mpich)
$(O)/samples/mpi_sum: LDLIBS += $(shell $(PKG_CONFIG) --libs mpich)

$(O)/mpich_steps: mpi := mpich
$(O)/ompi_steps: mpi := ompi-c
$(O)/mpich_steps $(O)/ompi_steps: $(tests)/jobs/mpi_steps.c $(tests)/jobs/trouble.h
	@mkdir -p $(@D)
	$(CC) -O2 -Wall -Werror -D_GNU_SOURCE -o $@ $< $(shell $(PKG_CONFIG) --cflags --libs $(mpi))

$(O)/gloo_sum: $(tests)/jobs/gloo_sum.cc $(tests)/jobs/trouble.h
	@mkdir -p $(@D)
	$(CC) -Wall -Werror -o $@ $< -lgloo -libverbs -lstdc++ -lm

$(O)/objects/%.o: %.c $(firstword $(MAKEFILE_LIST))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -c -o $@ $<

$(O)/librdma-pd-share.so.1: $(call objects,lib) lib/rdma_pd_share.map
	$(CC) -shared -Wl,-soname,$(@F),--version-script=lib/rdma_pd_share.map -o $@ \
		$(filter %.o,$^) -libverbs

$(O)/libshared.a: $(shared:%.c=$(O)/objects/%.o)
	rm -f $@ && ar rcs $@ $^

$(addprefix $(O)/,$(files:.c=)): $(O)/%: $(O)/objects/%.o $(archive) $(library)
	@mkdir -p $(@D)
	$(CC) -o $@ $< $(archive) $(LDLIBS) $(library)

.SECONDEXPANSION:
$(patsubst %,$(O)/%.program,$(directories) $(agents)): $(O)/%.program: $$(call objects,$$*) \
		$(archive) $(library)
	@mkdir -p $(@D)
	$(CC) -o $@ $(filter %.o,$^) $(archive) $(LDLIBS) $(library)

-include $(shell find $(O)/objects -name '*.d' 2>/dev/null)
