/* SPDX-License-Identifier: GPL-2.0 */
/* What a command of pd_agent is given. */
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

static inline void *object(const struct call *call, int index)
{
	return (void *)(uintptr_t)call->arg[index];
}

/* Ends a command whose first result is a new object, or NULL with errno set. */
static inline int made(struct call *call, void *object)
{
	call->result[0] = (uintptr_t)object;
	return object ? 0 : errno;
}

#endif
