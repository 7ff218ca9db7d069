// SPDX-License-Identifier: GPL-2.0
/*
 * share_pd [DEVICE] [-- COMMAND...]
 *
 * Three processes, each with a verbs context of its own, hold one protection
 * domain while COMMAND runs or, without one, until a line of input arrives.
 */
#include <err.h>
#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rdma_pd_share.h>

#define IMPORTERS 2

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	for (int i = 0; devices && devices[i]; i++) {
		struct ibv_context *context;

		if (name && strcmp(name, ibv_get_device_name(devices[i])))
			continue;
		context = ibv_open_device(devices[i]);
		if (!context)
			err(1, "cannot open %s", ibv_get_device_name(devices[i]));
		ibv_free_device_list(devices);
		return context;
	}
	errx(1, "no RDMA device%s%s", name ? " named " : "", name ?: "");
}

/* Sends *@fd over a Unix socket or, if it is -1, receives it. */
static int pass_fd(int sock, int *fd)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(*fd))];
	} control = {
		.header = {
			.cmsg_len = CMSG_LEN(sizeof(*fd)),
			.cmsg_level = SOL_SOCKET,
			.cmsg_type = SCM_RIGHTS,
		},
	};
	char byte = 0;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ &byte, 1 },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	memcpy(CMSG_DATA(&control.header), fd, sizeof(*fd));
	if ((*fd < 0 ? recvmsg(sock, &message, 0) : sendmsg(sock, &message, 0)) != 1)
		return -1;
	memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
	return 0;
}

static int importer(const char *device, int sock)
{
	struct ibv_pd *pd;
	char byte = 0;
	int fd = -1;

	/* An exporter that gave up has said why. */
	if (pass_fd(sock, &fd))
		return 1;

	pd = rdma_pd_import(open_device(device), fd);
	if (!pd)
		err(1, "rdma_pd_import");
	close(fd);

	/* A QP made on pd here could use the keys of the exporter's MR. */

	if (write(sock, &byte, 1) != 1 || read(sock, &byte, 1) < 0)
		err(1, "cannot wait for the exporter");
	if (rdma_pd_release(pd))
		err(1, "rdma_pd_release");
	return 0;
}

static int run_command(char **command)
{
	int status;
	pid_t pid;

	errno = posix_spawnp(&pid, command[0], NULL, NULL, command, environ);
	if (errno || waitpid(pid, &status, 0) < 0)
		err(127, "cannot run %s", command[0]);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
	const char *device = argc > 1 && argv[1][0] != '-' ? *++argv : NULL;
	static char memory[4096];
	pid_t pids[IMPORTERS];
	int socks[IMPORTERS], fd, status = 0;
	struct ibv_pd *pd;
	char byte;

	if (argv[1] && (strcmp(argv[1], "--") || !argv[2]))
		errx(2, "usage: share_pd [DEVICE] [-- COMMAND...]");

	/* Fork first, so that the importers inherit nothing of the exporter's. */
	for (int i = 0; i < IMPORTERS; i++) {
		int pair[2];

		if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
			err(1, "socketpair");
		socks[i] = pair[0];
		pids[i] = fork();
		if (pids[i] < 0)
			err(1, "fork");
		if (!pids[i]) {
			while (i >= 0)
				close(socks[i--]);
			return importer(device, pair[1]);
		}
		close(pair[1]);
	}

	pd = ibv_alloc_pd(open_device(device));
	if (!pd)
		err(1, "ibv_alloc_pd");
	if (!ibv_reg_mr(pd, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE))
		err(1, "ibv_reg_mr");
	fd = rdma_pd_export(pd);
	if (fd < 0)
		err(1, "rdma_pd_export");

	for (int i = 0; i < IMPORTERS; i++)
		if (pass_fd(socks[i], &fd) || read(socks[i], &byte, 1) != 1)
			errx(1, "process %d did not import the PD", pids[i]);
	close(fd);

	fprintf(stderr, "share_pd: process %d shares a PD with %d and %d\n",
		getpid(), pids[0], pids[1]);
	if (argv[1])
		status = run_command(argv + 2);
	else
		getchar();

	for (int i = 0; i < IMPORTERS; i++) {
		close(socks[i]);
		waitpid(pids[i], NULL, 0);
	}
	return status;
}
