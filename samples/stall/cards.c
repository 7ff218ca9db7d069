// SPDX-License-Identifier: GPL-2.0
/* The link between the emulated cards, which the guest's command "connectx" controls. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stall.h"

/* A real card of the same name must be left alone. */
bool cards_find(void)
{
	FILE *file = fopen("/sys/class/infiniband/" SENDER_CARD "/board_id", "re");
	char board[32];
	bool found;

	if (!file)
		return false;
	found = fgets(board, sizeof(board), file) && !strcmp(board, "EMULATED\n");
	fclose(file);
	return found;
}

void cards_cut_link(void)
{
	if (system("connectx " SENDER_CARD " link down && connectx " RECEIVER_CARD " link down"))
		fail("cannot take the link down");
}

void cards_restore_link(void)
{
	if (system("connectx " SENDER_CARD " link up && connectx " RECEIVER_CARD " link up"))
		warnx("cannot bring the link up");
}
