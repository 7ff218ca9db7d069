// SPDX-License-Identifier: GPL-2.0
/* Polling with a deadline. */

#include <unistd.h>

#include "stall.h"

#define NAP_US		5000
#define MAX_NAPS	(60 * 1000000 / NAP_US)

/* The body of a polling loop: naps, and gives up after a minute of naps. */
void wait_more(struct wait *wait)
{
	if (++wait->naps > MAX_NAPS)
		fail("gave up waiting for %s", wait->what);
	usleep(NAP_US);
}
