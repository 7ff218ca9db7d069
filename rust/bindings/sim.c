// SPDX-License-Identifier: GPL-2.0
/* The bindings of rdma_sim. */

#include "rdma.c"

/* bindgen cannot evaluate this macro. */
enum { FIRMWARE_LEN = IB_FW_VERSION_NAME_MAX };
