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
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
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

static inline pid_t fork_with_seed(void)
{
	long seed = random();
	pid_t pid;

	/* So that wait_for_all() also gets the orphans. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (!pid)
		srandom(seed);
	return pid;
}

static inline void die_within(unsigned int milliseconds)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	long life = 1 + below(milliseconds);
	struct itimerspec when = { .it_value = { life / 1000, life % 1000 * 1000000 } };
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &when, NULL))
		err(1, "timer");
}

/* Waits for every descendant, and counts those that were killed. */
static inline void wait_for_all(const char *kills)
{
	int status;

	while (wait(&status) > 0) {
		if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
			count(kills);
		else if (status)
			errx(1, "a process ended with status %#x", status);
	}
}

#endif
