// SPDX-License-Identifier: GPL-2.0
/*
 * Maps memory on an RDS socket and frees it again, in steps.
 *
 *	rds_map [OWNER-ADDRESS PEER-ADDRESS] [-- COMMAND...]
 *
 * COMMAND runs after each step. Try: rds_map -- rds-info -m
 */
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "rds_helpers.h"

#define REGIONS		8
#define FREED_FIRST	5

static char memory[REGIONS][4096];

static void step(const char *verb, int regions, char **command)
{
	int status;
	pid_t pid;

	printf("rds_map (pid %d) %s %d regions\n", getpid(), verb, regions);
	fflush(stdout);
	if (!*command)
		return;

	errno = posix_spawnp(&pid, *command, NULL, NULL, command, environ);
	if (errno)
		err(1, "%s", *command);
	if (waitpid(pid, &status, 0) < 0 || status)
		errx(1, "%s failed", *command);
}

int main(int argc, char **argv)
{
	const char *owner = RDS_OWNER_ADDRESS, *peer = RDS_PEER_ADDRESS;
	rds_rdma_cookie_t cookies[REGIONS];
	char **command = argv + 1;
	struct rds_pair pair;
	int i;

	if (argc > 2 && argv[1][0] != '-') {
		owner = *command++;
		peer = *command++;
	}
	if (*command && strcmp(*command++, "--"))
		errx(2, "usage: rds_map [OWNER-ADDRESS PEER-ADDRESS] [-- COMMAND...]");

	pair = rds_pair_open(owner, peer);

	for (i = 0; i < REGIONS; i++)
		cookies[i] = rds_map(pair, memory[i], sizeof(memory[i]), 0);
	/* A quick reply can leave before RDS has noted what to acknowledge. */
	rds_ping(pair.owner, pair.peer);
	rds_ping(pair.peer, pair.owner);
	step("mapped", REGIONS, command);

	for (i = 0; i < FREED_FIRST; i++)
		rds_free(pair, cookies[i]);
	step("freed", FREED_FIRST, command);

	for (; i < REGIONS; i++)
		rds_free(pair, cookies[i]);
	step("freed the other", REGIONS - FREED_FIRST, command);

	rds_pair_close(pair);
	return 0;
}
