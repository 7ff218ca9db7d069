// SPDX-License-Identifier: GPL-2.0
/* Two rxe devices joined by a veth pair, each in a network namespace of its own. */

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "stall.h"

#define SIDES SENDER_SIDE " " RECEIVER_SIDE

/*
 * The namespaces are the lock: if the first cannot be made, the link belongs to
 * another run and must be left alone.
 */
static const char claim[] = "ip netns add " SENDER_SIDE;

static const char create[] =
	"set -e\n"
	"ip netns add " RECEIVER_SIDE "\n"
	"ip link add " SENDER_SIDE " netns " SENDER_SIDE " up type veth \\\n"
	"	peer name " RECEIVER_SIDE " netns " RECEIVER_SIDE "\n"
	"host=1\n"
	"for side in " SIDES "; do\n"
	"	ip -n $side address add 198.51.100.$host/24 dev $side\n"
	"	ip -n $side link set $side up\n"
	"	ip netns exec $side rdma link add rxe_$side type rxe netdev $side\n"
	"	host=$((host + 1))\n"
	"done\n"
	"ip -n " SENDER_SIDE " neighbour add " SILENT_ADDRESS " dev " SENDER_SIDE " \\\n"
	"	lladdr 02:00:00:00:00:fe\n";

static const char destroy[] =
	"for side in " SIDES "; do\n"
	"	rdma link delete rxe_$side\n"
	"done\n"
	"for side in " SIDES "; do\n"
	"	ip netns delete $side\n"
	"done\n";

bool veth_create(void)
{
	if (system(claim)) {
		warnx("cannot make the namespace %s: this takes root, and one run at a time",
		      SENDER_SIDE);
		return false;
	}
	if (system(create)) {
		warnx("cannot make the link: it takes iproute2 and the veth and rdma_rxe drivers");
		veth_destroy();
		return false;
	}
	return true;
}

void veth_destroy(void)
{
	if (system(destroy))
		warnx("could not remove the namespaces %s", SIDES);
}

/* Applies `ip link set` to one side's netdev. */
void veth_set(const char *side, const char *setting)
{
	char command[128];

	snprintf(command, sizeof(command), "ip -n %s link set %s %s", side, side, setting);
	if (system(command))
		fail("`%s` failed", command);
}

static int open_namespace(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		fail_errno("cannot open %s", path);
	return fd;
}

static void switch_to(int namespace)
{
	if (setns(namespace, CLONE_NEWNET))
		fail_errno("cannot enter a network namespace");
	close(namespace);
}

/* Enters a device's namespace, if it is one of ours. Returns what veth_leave() needs. */
int veth_enter(const char *device)
{
	bool sender = !strcmp(device, SENDER_DEVICE);
	int home;

	if (!sender && strcmp(device, RECEIVER_DEVICE))
		return -1;
	home = open_namespace("/proc/self/ns/net");
	switch_to(open_namespace(sender ? "/run/netns/" SENDER_SIDE : "/run/netns/" RECEIVER_SIDE));
	return home;
}

void veth_leave(int home)
{
	if (home >= 0)
		switch_to(home);
}
