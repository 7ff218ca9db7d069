/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a rank does between its steps. If $TROUBLE names a directory, a file
 * there such as "lock.1" makes rank 1 misbehave for as long as it exists.
 */
#ifndef TROUBLE_H
#define TROUBLE_H

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define WORK_US		20000
#define SLOW_US		400000
#define BLOCK_BYTES	4096
#define SPINS		20000000

static char order[PATH_MAX];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static bool is_ordered(const char *what, int rank)
{
	const char *directory = getenv("TROUBLE");

	snprintf(order, sizeof(order), "%s/%s.%d", directory ?: "", what, rank);
	return directory && !access(order, F_OK);
}

static void *keep_mutex(void *held)
{
	pthread_mutex_lock(&mutex);
	pthread_barrier_wait((pthread_barrier_t *)held);
	while (!access(order, F_OK))
		usleep(WORK_US);
	pthread_mutex_unlock(&mutex);
	return NULL;
}

static void wait_for_mutex(void)
{
	pthread_barrier_t held;
	pthread_t keeper;

	pthread_barrier_init(&held, NULL, 2);
	pthread_create(&keeper, NULL, keep_mutex, &held);
	pthread_barrier_wait(&held);
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
	pthread_join(keeper, NULL);
}

static void use_file(int flags, bool locks)
{
	void *block = aligned_alloc(BLOCK_BYTES, BLOCK_BYTES);
	int file = open(order, flags);

	/* The order may just have been withdrawn. */
	if (file >= 0 && (locks ? flock(file, LOCK_EX) : read(file, block, BLOCK_BYTES)) < 0)
		err(1, "%s", order);
	close(file);
	free(block);
}

/* Returns whether the rank is to call another collective than the others. */
static bool work(int rank)
{
	usleep(is_ordered("slow", rank) ? SLOW_US : WORK_US);
	while (is_ordered("sleep", rank))
		usleep(WORK_US);
	while (is_ordered("compute", rank)) {
		for (int i = 0; i < SPINS; i++)
			asm volatile("");
	}
	if (is_ordered("mutex", rank))
		wait_for_mutex();
	if (is_ordered("lock", rank))
		use_file(O_RDONLY, true);
	if (is_ordered("disk", rank))
		use_file(O_RDONLY | O_DIRECT, false);
	return is_ordered("mismatch", rank);
}

#endif
