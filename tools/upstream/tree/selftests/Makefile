# SPDX-License-Identifier: GPL-2.0

CFLAGS += -O2 -Wall -Isrc/shared $(KHDR_INCLUDES)
LDLIBS += -libverbs -lrdmacm -pthread

programs := $(patsubst src/%.c,%,$(wildcard src/*.c))

TEST_PROGS := run.sh
TEST_GEN_FILES += $(programs) pd_agent librdma-pd-share.so.1
TEST_FILES := lib settings $(wildcard *.py)

include ../lib.mk

$(addprefix $(OUTPUT)/,$(programs)): $(OUTPUT)/%: src/%.c $(wildcard src/shared/*)
	$(LINK.c) $(filter %.c,$^) $(LDLIBS) -o $@

$(OUTPUT)/pd_agent: $(wildcard src/pd_agent/* src/shared/*)
	$(LINK.c) $(filter %.c,$^) $(LDLIBS) -o $@

$(OUTPUT)/librdma-pd-share.so.1: src/shared/rdma_pd_share.c
	$(LINK.c) -shared -fPIC $< $(LDLIBS) -o $@
