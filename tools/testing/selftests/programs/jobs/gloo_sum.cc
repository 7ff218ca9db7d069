// SPDX-License-Identifier: GPL-2.0
/*
 * gloo_sum DIRECTORY RANK RANKS STEPS TIMEOUT
 *
 * One rank of a job that adds up numbers with Gloo, on rxe0. The ranks meet in
 * DIRECTORY. One that waits for TIMEOUT seconds aborts, as PyTorch's do.
 */
#include <gloo/allreduce_ring.h>
#include <gloo/barrier_all_to_all.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/ibverbs/device.h>

#include "trouble.h"

static const int PORT = 1, IPV4_GID_INDEX = 1;

// Gloo's own does not wait until its messages have arrived.
struct Barrier : gloo::BarrierAllToAll {
	using BarrierAllToAll::BarrierAllToAll;

	void run_to_the_end()
	{
		run();
		for (auto &buffer : sendBuffers_)
			buffer->waitSend();
	}
};

int main(int argc, char **argv)
{
	if (argc != 6)
		errx(2, "usage: gloo_sum DIRECTORY RANK RANKS STEPS TIMEOUT");
	const int rank = atoi(argv[2]), ranks = atoi(argv[3]);
	const long steps = atol(argv[4]);

	auto context = std::make_shared<gloo::rendezvous::Context>(rank, ranks);
	auto device = gloo::transport::ibverbs::CreateDevice({ "rxe0", PORT, IPV4_GID_INDEX });
	gloo::rendezvous::FileStore meeting(argv[1]);

	context->setTimeout(std::chrono::seconds(atoi(argv[5])));
	context->connectFullMesh(meeting, device);

	float sum;
	gloo::AllreduceRing<float> add_up(context, { &sum }, 1);
	Barrier finish(context);

	for (long step = 0; step < steps; step++) {
		sum = 1;
		add_up.run();
		if (sum != ranks)
			errx(1, "rank %d has the wrong sum at step %ld", rank, step);
		if (!step) {
			printf("rank %d is pid %d\n", rank, getpid());
			fflush(stdout);
		}
		if (work(rank))
			finish.run();
	}
	finish.run_to_the_end();
	// Gloo's destructors race with its thread, and sometimes crash.
	_exit(0);
}
