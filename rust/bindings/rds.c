// SPDX-License-Identifier: GPL-2.0
/* What rds_mr_info sees of the kernel. It needs no wrappers. */

#include "rds.h"
