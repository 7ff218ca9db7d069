// SPDX-License-Identifier: GPL-2.0
/*
 * rds_time_info OPTION CALLS: reads an RDS info option as a reader does, with one
 * call for the length and one for the records, and then repeats the second.
 *
 * Prints the number of records, the seconds that the first two calls took
 * together, and those of the fastest repeat. The repeats find the sockets in the
 * CPU's cache if they fit there.
 */
#include <math.h>
#include <stdio.h>
#include <sys/mman.h>
#include <time.h>

#include "rds_helpers.h"

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);
	int option, calls, each = 0;
	socklen_t length = 0;
	double fastest = INFINITY, first;
	void *buffer;

	if (argc != 3 || atoi(argv[2]) < 1)
		errx(2, "usage: rds_time_info OPTION CALLS");
	option = atoi(argv[1]);
	calls = atoi(argv[2]);

	first = -now();
	if (getsockopt(fd, SOL_RDS, option, NULL, &length) >= 0 || errno != ENOSPC)
		err(1, "no length for option %d", option);
	first += now();
	/* Page faults would cost every option the same, and hide the differences. */
	buffer = mmap(NULL, length, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (buffer == MAP_FAILED)
		err(1, "mmap");

	for (int i = 0; i <= calls; i++) {
		double start = now(), seconds;

		each = getsockopt(fd, SOL_RDS, option, buffer, &length);
		seconds = now() - start;
		if (each <= 0)
			err(1, "option %d", option);
		if (!i)
			first += seconds;
		else if (seconds < fastest)
			fastest = seconds;
	}

	printf("%u %.9f %.9f\n", length / each, first, fastest);
	return 0;
}
