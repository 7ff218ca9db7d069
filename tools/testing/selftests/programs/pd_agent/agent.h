/* SPDX-License-Identifier: GPL-2.0 */
/* The commands of pd_agent, and what each is given. */
#ifndef PD_AGENT_H
#define PD_AGENT_H

#include <errno.h>
#include <stdint.h>

#define MAX_ARGS 7
#define MAX_RESULTS 4

/* Objects travel as their addresses in the agent. */
struct call {
	uint64_t arg[MAX_ARGS];
	int fd_in;
	int fd_out;
	uint64_t result[MAX_RESULTS];
};

struct command {
	const char *name;
	int (*run)(struct call *call);
};

#define COMMAND(name) { #name, do_##name }

/* Each ends with an entry that has no name. */
extern const struct command verbs_commands[], request_commands[];

void *object(const struct call *call, int index);

/* Ends a command whose first result is a new object, or NULL with errno set. */
int made(struct call *call, void *object);

#endif
