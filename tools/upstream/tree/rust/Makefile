# SPDX-License-Identifier: GPL-2.0

include $(srctree)/scripts/Makefile.rust-bindings
