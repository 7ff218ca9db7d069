// SPDX-License-Identifier: GPL-2.0
/*
 * Two rxe devices joined by a veth pair, each in a network namespace of its own.
 * Where rxe works only in the first namespace, both are there.
 */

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

/*
 * Makes the link, with each side's commands run behind `on SIDE`.
 *
 * The neighbours are permanent because a veth answers ARP before the RDMA core
 * has begun to wait for the answer, and the core then sits out its timeout.
 */
#define LINK \
	"set_up() {\n" \
	"	on $1 ip -batch - <<-END\n" \
	"		link set $1 address 02:00:00:00:00:0$2 up\n" \
	"		address add 198.51.100.$2/24 dev $1\n" \
	"		neighbour add 198.51.100.$3 lladdr 02:00:00:00:00:0$3 dev $1\n" \
	"		neighbour add " SILENT_ADDRESS " lladdr 02:00:00:00:00:fe dev $1\n" \
	"	END\n" \
	"}\n" \
	"set_up " SENDER_SIDE " 1 2\n" \
	"set_up " RECEIVER_SIDE " 2 1\n" \
	"for side in " SIDES "; do\n" \
	"	on $side rdma link add rxe_$side type rxe netdev $side\n" \
	"done\n"

static const char create_apart[] =
	"set -e\n"
	"on() { ip netns exec \"$@\"; }\n"
	"ip netns add " RECEIVER_SIDE "\n"
	"ip link add " SENDER_SIDE " netns " SENDER_SIDE " type veth \\\n"
	"	peer name " RECEIVER_SIDE " netns " RECEIVER_SIDE "\n"
	LINK;

/* An older rxe makes the devices, and has no socket on UDP port 4791 for them there. */
static const char works_apart[] =
	"ip netns exec " SENDER_SIDE " grep -qs ':12B7 ' /proc/net/udp /proc/net/udp6";

/*
 * rxe binds its routes to its netdev, so packets cross the veth though both addresses are local.
 *
 * A queue hides the veth's drops from the sender, as a switch would. Told of a drop, Linux
 * 6.1's rxe sends again at once, and may never leave that loop.
 */
static const char create_together[] =
	"set -e\n"
	"on() { shift; \"$@\"; }\n"
	"for side in " SIDES "; do\n"
	"	rdma link delete rxe_$side\n"
	"	ip -n $side link set $side netns $$\n"
	"	tc qdisc add dev $side root pfifo limit 1000\n"
	"	echo 1 >/proc/sys/net/ipv4/conf/$side/accept_local\n"
	"	echo 0 >/proc/sys/net/ipv4/conf/$side/rp_filter\n"
	"done\n"
	LINK;

static bool together;

/* Both devices go first: deleting either namespace would remove them in the background. */
static const char destroy[] =
	"for side in " SIDES "; do\n"
	"	rdma link delete rxe_$side\n"
	"done\n"
	"for side in " SIDES "; do\n"
	"	ip netns delete $side\n"
	"done\n";

bool veth_create(void)
{
	bool made;

	if (system(claim)) {
		warnx("cannot make the namespace %s: this takes root, and one run at a time",
		      SENDER_SIDE);
		return false;
	}
	made = !system(create_apart);
	if (made && system(works_apart)) {
		together = true;
		made = !system(create_together);
	}
	if (!made) {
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
	if (together && system("ip link delete " SENDER_SIDE))
		warnx("could not remove the netdevs %s", SIDES);
}

/* Applies `ip link set` to one side's netdev. */
void veth_set(const char *side, const char *setting)
{
	char command[128];

	if (together)
		snprintf(command, sizeof(command), "ip link set %s %s", side, setting);
	else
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

	if (together || (!sender && strcmp(device, RECEIVER_DEVICE)))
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
