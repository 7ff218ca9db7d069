# SPDX-License-Identifier: GPL-2.0

$(OUTPUT)/pd_agent: $(wildcard src/pd_agent/* src/shared/*)
	$(LINK.c) $(filter %.c,$^) $(LDLIBS) -o $@

$(OUTPUT)/librdma-pd-share.so.1: src/shared/rdma_pd_share.c
	$(LINK.c) -shared -fPIC $< $(LDLIBS) -o $@
