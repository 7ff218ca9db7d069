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

unsigned int below(unsigned int limit);

bool running(void);

/* An operation's count is the length of a file, which survives a SIGKILL. @name is a literal. */
void count(const char *name);

pid_t fork_with_seed(void);

void die_within(unsigned int milliseconds);

/* Waits for every descendant, and counts those that were killed. */
void wait_for_all(const char *kills);

/*
 * Runs @lasting here, and beside it @victim in one process after another, each of
 * which is killed within @milliseconds. Both must return when the run stops.
 */
void run_with_victims(void (*lasting)(void), void (*victim)(void), unsigned int milliseconds,
		      const char *kills);

#endif
