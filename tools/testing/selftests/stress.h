/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the workers of test_stress.py share. A worker runs in the test's
 * directory until a file named "stop" appears there, and exits with an error if
 * it sees something wrong.
 */
#ifndef STRESS_H
#define STRESS_H

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

static inline unsigned int below(unsigned int limit)
{
	return random() % limit;
}

static inline bool running(void)
{
	return access("stop", F_OK);
}

/* An operation's count is the length of a file, which survives a SIGKILL. @name is a literal. */
static inline void count(const char *name)
{
	static struct { const char *name; int fd; } files[64];
	unsigned int i = 0;
	char path[64];

	while (files[i].name && files[i].name != name)
		i++;
	if (!files[i].name) {
		snprintf(path, sizeof(path), "counts/%s", name);
		files[i].name = name;
		files[i].fd = open(path, O_WRONLY | O_APPEND);
	}
	if (write(files[i].fd, "", 1) != 1)
		err(1, "cannot record '%s'", name);
}

#endif
