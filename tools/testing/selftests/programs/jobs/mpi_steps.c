// SPDX-License-Identifier: GPL-2.0
/*
 * mpi_steps [STEPS]
 *
 * A rank of an MPI job that adds up numbers, and makes trouble when told to.
 */
#include <mpi.h>

#include "trouble.h"

int main(int argc, char **argv)
{
	long steps = argc > 1 ? atol(argv[1]) : LONG_MAX;
	int rank, ranks, sum, one = 1;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);

	for (long step = 0; step < steps; step++) {
		if (work(rank))
			MPI_Bcast(&sum, 1, MPI_INT, 0, MPI_COMM_WORLD);
		MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		if (sum != ranks)
			errx(1, "rank %d has the wrong sum at step %ld", rank, step);
		if (!step) {
			printf("rank %d is pid %d\n", rank, getpid());
			fflush(stdout);
		}
	}
	return MPI_Finalize();
}
