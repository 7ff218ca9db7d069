// SPDX-License-Identifier: GPL-2.0
/* Stages a stall on real queues, and runs a command while it holds. */

#include <errno.h>
#include <getopt.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "stall.h"

extern char **environ;

static const char usage[] =
	"Usage: stall [--device NAME | --veth | --cards] SCENARIO [-- COMMAND...]\n"
	"       stall --list\n"
	"\n"
	"Stages SCENARIO, runs COMMAND while it holds, and exits as COMMAND did, or with\n"
	"125 if staging failed. Without a command, holds until interrupted.\n"
	"\n"
	"  -d, --device NAME  put both ends on this device (default rxe0)\n"
	"  -v, --veth         put them on two new devices, " SENDER_DEVICE " and "
	RECEIVER_DEVICE ",\n"
	"                     in the network namespaces " SENDER_SIDE " and " RECEIVER_SIDE "\n"
	"  -c, --cards        put them on the emulated cards, " SENDER_CARD " and " RECEIVER_CARD "\n"
	"  -l, --list         list the scenarios; those marked * use --veth unless given --cards\n"
	"\n"
	"COMMAND's environment has STALL_PID, and for each of SENDER and RECEIVER\n"
	"STALL_<end>_DEVICE and, if that end has a QP, STALL_<end>_QPN.\n"
	"\n"
	"Example: stall no-receive -- rdmascope why\n";

static _Atomic pid_t child;

static void pass_on(int signal)
{
	if (child > 0)
		kill(child, signal);
}

/* Makes the signals that ask for an exit end the child, so that we can tidy up. */
static void pass_signals_on(void)
{
	signal(SIGINT, pass_on);
	signal(SIGTERM, pass_on);
	signal(SIGHUP, pass_on);
}

/* Returns the child's exit status, as a shell would give it. */
static int reap(pid_t pid)
{
	int status;

	child = pid;
	while (waitpid(pid, &status, 0) < 0)
		if (errno != EINTR)
			fail_errno("cannot wait for a child");
	child = 0;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void export_number(const char *name, unsigned int number)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", number);
	setenv(name, text, 1);
}

/* The queues last as long as the process: nothing here destroys them. */
static int hold(const struct scenario *scenario, const char *sender_device,
		const char *receiver_device, char **command)
{
	struct end sender, receiver;
	pid_t pid;

	end_open(&sender, sender_device, 0);
	end_open(&receiver, receiver_device, 1);
	scenario->stage(&sender, &receiver);

	if (!*command) {
		printf("%s: %s (pid %d)\n", scenario->name, scenario->summary, getpid());
		fflush(stdout);
		for (;;)
			pause();
	}

	export_number("STALL_PID", getpid());
	setenv("STALL_SENDER_DEVICE", sender_device, 1);
	setenv("STALL_RECEIVER_DEVICE", receiver_device, 1);
	if (sender.qp)
		export_number("STALL_SENDER_QPN", sender.qp->qp_num);
	if (receiver.qp)
		export_number("STALL_RECEIVER_QPN", receiver.qp->qp_num);

	pass_signals_on();
	errno = posix_spawnp(&pid, *command, NULL, NULL, command, environ);
	if (errno)
		err(errno == ENOENT ? 127 : 126, "cannot run %s", *command);
	return reap(pid);
}

/* The queues live in a child, so that the link is tidied however that ends. */
static int hold_in_child(const struct scenario *scenario, const char *sender_device,
			 const char *receiver_device, char **command)
{
	pid_t pid = fork();

	if (!pid)
		exit(hold(scenario, sender_device, receiver_device, command));

	pass_signals_on();
	if (pid > 0)
		return reap(pid);
	warn("cannot fork");
	return EXIT_STAGING;
}

static int hold_on_veth(const struct scenario *scenario, char **command)
{
	int status;

	if (!veth_create())
		return EXIT_STAGING;
	status = hold_in_child(scenario, SENDER_DEVICE, RECEIVER_DEVICE, command);
	veth_destroy();
	return status;
}

static int hold_on_cards(const struct scenario *scenario, char **command)
{
	int status;

	if (!cards_find())
		fail("there are no emulated cards: use make vm CARD=connectx");
	if (scenario->needs & RXE_ONLY)
		fail("%s is staged only on rxe", scenario->name);
	status = hold_in_child(scenario, SENDER_CARD, RECEIVER_CARD, command);
	if (scenario->needs & PRIVATE)
		cards_restore_link();
	return status;
}

static void list(void)
{
	for (const struct scenario *s = scenarios; s->name; s++)
		printf("%-21s %c %s\n", s->name, s->needs & PRIVATE ? '*' : ' ', s->summary);
}

static const struct scenario *find(const char *name)
{
	for (const struct scenario *s = scenarios; s->name; s++)
		if (!strcmp(s->name, name))
			return s;
	fail("no scenario is called %s: see stall --list", name);
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "veth", no_argument, NULL, 'v' },
		{ "cards", no_argument, NULL, 'c' },
		{ "list", no_argument, NULL, 'l' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	const struct scenario *scenario;
	const char *device = "rxe0";
	bool veth = false, cards = false;
	int option;

	while ((option = getopt_long(argc, argv, "d:vclh", options, NULL)) != -1) {
		switch (option) {
		case 'd':
			device = optarg;
			break;
		case 'v':
			veth = true;
			break;
		case 'c':
			cards = true;
			break;
		case 'l':
			list();
			return 0;
		case 'h':
			fputs(usage, stdout);
			return 0;
		default:
			fail("see stall --help");
		}
	}
	if (optind == argc)
		fail("name a scenario: see stall --list");

	scenario = find(argv[optind++]);
	if (cards)
		return hold_on_cards(scenario, &argv[optind]);
	if (veth || scenario->needs & PRIVATE)
		return hold_on_veth(scenario, &argv[optind]);
	return hold(scenario, device, device, &argv[optind]);
}
