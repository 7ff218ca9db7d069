# SPDX-License-Identifier: GPL-2.0

include $(srctree)/rust/module_bindings/Makefile

ccflags-y += -I$(srctree)/net/rds
