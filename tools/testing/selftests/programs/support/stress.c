// SPDX-License-Identifier: GPL-2.0
#include "stress.h"

unsigned int below(unsigned int limit)
{
	return random() % limit;
}

bool running(void)
{
	return access("stop", F_OK);
}

void count(const char *name)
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

pid_t fork_with_seed(void)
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

void die_within(unsigned int milliseconds)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	long life = 1 + below(milliseconds);
	struct itimerspec when = { .it_value = { life / 1000, life % 1000 * 1000000 } };
	timer_t timer;

	if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &when, NULL))
		err(1, "timer");
}

void wait_for_all(const char *kills)
{
	int status;

	while (wait(&status) > 0) {
		if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
			count(kills);
		else if (status)
			errx(1, "a process ended with status %#x", status);
	}
}

void run_with_victims(void (*lasting)(void), void (*victim)(void), unsigned int milliseconds,
		      const char *kills)
{
	if (fork_with_seed()) {
		lasting();
		wait_for_all(kills);
		return;
	}

	/* The test learns of a worker's failure only when nobody has its output open. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (running()) {
		if (!fork_with_seed()) {
			die_within(milliseconds);
			victim();
			break;
		}
		wait_for_all(kills);
	}
	_exit(0);
}
