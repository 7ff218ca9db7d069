# SPDX-License-Identifier: GPL-2.0

rust_dir := rust/
include $(src)/rust/bindings/Makefile

ccflags-y += $(addprefix -I$(srctree)/,drivers/infiniband/core drivers/infiniband/sw/rxe net/rds)

$(eval $(call rust_module,rdma_nldev_rs,nldev,m))
$(eval $(call rust_doctests,rdma_nldev_rs,nldev,netlink rdma))
$(eval $(call rust_module,rdma_rxe_info,rxe,m))
$(eval $(call rust_module,rds_mr_info,rds,m))
