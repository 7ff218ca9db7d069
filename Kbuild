# SPDX-License-Identifier: GPL-2.0

include $(src)/rust/bindings/Makefile

$(eval $(call rust_module,rdma_nldev_rs,nldev))
$(eval $(call rust_module,rdma_rxe_info,rxe))
$(eval $(call rust_module,rds_mr_info,rds))
