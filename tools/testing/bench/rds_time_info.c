// SPDX-License-Identifier: GPL-2.0
/*
 * rds_time_info OPTION CALLS: asks for an RDS info option that many times, with
 * a buffer of the size that it needs. Prints the number of records, and the
 * seconds that the fastest call took. A median would count against long calls,
 * which a busy host interrupts far more often than short ones.
 */
#include <math.h>
#include <stdio.h>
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
	double fastest = INFINITY;
	void *buffer;

	if (argc != 3 || atoi(argv[2]) < 1)
		errx(2, "usage: rds_time_info OPTION CALLS");
	option = atoi(argv[1]);
	calls = atoi(argv[2]);

	if (getsockopt(fd, SOL_RDS, option, NULL, &length) >= 0 || errno != ENOSPC)
		err(1, "no length for option %d", option);
	buffer = malloc(length);
	if (!buffer)
		err(1, "malloc");

	for (int i = 0; i < calls; i++) {
		double start = now(), seconds;

		each = getsockopt(fd, SOL_RDS, option, buffer, &length);
		seconds = now() - start;
		if (each <= 0)
			err(1, "option %d", option);
		if (seconds < fastest)
			fastest = seconds;
	}

	printf("%u %.9f\n", length / each, fastest);
	return 0;
}
