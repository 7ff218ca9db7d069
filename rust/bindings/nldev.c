// SPDX-License-Identifier: GPL-2.0
/* The bindings and C wrappers of rdma_nldev_rs. */

#include <linux/sort.h>

#include "rdma.c"
