// SPDX-License-Identifier: GPL-2.0
/*
 * A process that makes verbs calls on request, so that one test can play many
 * processes. lib/pd.py is the other end.
 *
 * Standard input is a packet socket. A request is a command's name and numbers
 * as text; the reply is an errno and the results, each 64 bits. Either may
 * carry a file descriptor. "thread " before a name runs the command in a thread
 * that then exits.
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent.h"

static void serve(void);

void *object(const struct call *call, int index)
{
	return (void *)(uintptr_t)call->arg[index];
}

int made(struct call *call, void *object)
{
	call->result[0] = (uintptr_t)object;
	return object ? 0 : errno;
}

/* socket -> pid of a new agent that serves it. Forking is far cheaper than loading libibverbs. */
static int do_fork(struct call *call)
{
	pid_t pid = fork();

	if (!pid) {
		dup2(call->fd_in, STDIN_FILENO);
		close(call->fd_in);
		serve();
	}
	call->result[0] = pid;
	return pid < 0 ? errno : 0;
}

/* Once this is answered, the descriptors of earlier commands are closed. */
static int do_sync(struct call *call)
{
	(void)call;
	return 0;
}

static const struct command own_commands[] = { COMMAND(fork), COMMAND(sync), {} };

static const struct command *find(const char *name)
{
	const struct command *tables[] = { own_commands, verbs_commands, request_commands, NULL };

	for (const struct command **table = tables; *table; table++)
		for (const struct command *command = *table; command->name; command++)
			if (!strcmp(command->name, name))
				return command;
	errx(1, "unknown command %s", name);
}

struct job {
	const struct command *command;
	struct call call;
	int error;
};

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

static void *run_job(void *data)
{
	struct job *job = data;

	job->error = job->command->run(&job->call);
	return NULL;
}

static void execute(char *text, struct job *job)
{
	const char *name = strsep(&text, " ");
	int threaded = !strcmp(name, "thread");
	pthread_t thread;

	if (threaded && text)
		name = strsep(&text, " ");
	job->command = find(name);
	for (int i = 0; text && i < MAX_ARGS; i++)
		job->call.arg[i] = strtoull(strsep(&text, " "), NULL, 10);

	if (!threaded)
		run_job(job);
	else if (pthread_create(&thread, NULL, run_job, job) || pthread_join(thread, NULL))
		errx(1, "cannot start a thread");
}

/* Exits at the end of the input. Returns the descriptor that came along, or -1. */
static int receive(char *text, size_t size)
{
	union control control;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ text, size - 1 },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t length = recvmsg(STDIN_FILENO, &message, 0);
	int fd = -1;

	if (length <= 0)
		_exit(0);
	text[length] = '\0';
	if (message.msg_controllen)
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

static void reply(const struct job *job)
{
	uint64_t words[1 + MAX_RESULTS] = { job->error };
	union control control = {
		.header = {
			.cmsg_len = CMSG_LEN(sizeof(int)),
			.cmsg_level = SOL_SOCKET,
			.cmsg_type = SCM_RIGHTS,
		},
	};
	struct msghdr message = {
		.msg_iov = &(struct iovec){ words, sizeof(words) },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = job->call.fd_out < 0 ? 0 : sizeof(control),
	};

	memcpy(words + 1, job->call.result, sizeof(job->call.result));
	memcpy(CMSG_DATA(&control.header), &job->call.fd_out, sizeof(int));
	if (sendmsg(STDIN_FILENO, &message, 0) < 0)
		err(1, "sendmsg");
}

static void serve(void)
{
	for (;;) {
		char text[256];
		struct job job = {
			.call = { .fd_in = receive(text, sizeof(text)), .fd_out = -1 },
		};

		execute(text, &job);
		if (job.call.fd_in >= 0)
			close(job.call.fd_in);
		reply(&job);
		if (job.call.fd_out >= 0)
			close(job.call.fd_out);
	}
}

int main(void)
{
	signal(SIGCHLD, SIG_IGN);
	serve();
}
