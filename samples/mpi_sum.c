// SPDX-License-Identifier: GPL-2.0
/*
 * An MPI job whose ranks work for a moment, add up a number from each, and
 * start again. Each prints its pid once the first sum is in.
 *
 *	mpiexec -n 3 mpi_sum [STEPS]
 *
 * A rank that gets SIGUSR1 blocks in its own code, outside MPI. SIGTERM to any
 * rank unblocks that rank, and ends the job in good order.
 */
#include <err.h>
#include <mpi.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define WORK_US	20000

static atomic_bool blocking, ending;
static sem_t released;

static void on_signal(int number)
{
	if (number == SIGUSR1) {
		blocking = true;
	} else {
		ending = true;
		sem_post(&released);
	}
}

static void work(void)
{
	usleep(WORK_US);
	while (blocking && !ending)
		sem_wait(&released);
}

/* Returns whether any rank wants to end. */
static bool add_up(int rank, int ranks, long step)
{
	long mine[] = { step + rank, ending }, sums[2];

	MPI_Allreduce(mine, sums, 2, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	if (sums[0] != step * ranks + ranks * (ranks - 1L) / 2)
		errx(1, "rank %d has the wrong sum at step %ld", rank, step);
	return sums[1];
}

int main(int argc, char **argv)
{
	long step = 0, steps = 0;
	int rank, ranks;
	char *rest;

	if (argc > 1) {
		steps = strtol(argv[1], &rest, 10);
		if (argc > 2 || *rest || steps < 1)
			errx(2, "usage: mpiexec -n RANKS mpi_sum [STEPS]");
	}

	sem_init(&released, 0, 0);
	signal(SIGUSR1, on_signal);
	signal(SIGTERM, on_signal);

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);

	while (!add_up(rank, ranks, step)) {
		if (!step++) {
			printf("rank %d is pid %d\n", rank, getpid());
			fflush(stdout);
		}
		if (step == steps)
			break;
		work();
	}

	MPI_Finalize();
	return 0;
}
