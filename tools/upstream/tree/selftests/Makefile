# SPDX-License-Identifier: GPL-2.0

CFLAGS += -O2 -Wall -I. $(KHDR_INCLUDES)
LDLIBS += -libverbs -pthread

TEST_PROGS := run.sh
TEST_GEN_FILES := hold_objects pd_agent rds_rdma rds_watch librdma-pd-share.so.1
TEST_FILES := lib settings $(wildcard test_*.py)
LOCAL_HDRS := $(wildcard *.h)

include ../lib.mk

$(OUTPUT)/pd_agent: rdma_pd_share.c

$(OUTPUT)/librdma-pd-share.so.1: rdma_pd_share.c
	$(CC) $(CFLAGS) -shared -fPIC $< $(LDFLAGS) $(LDLIBS) -o $@
