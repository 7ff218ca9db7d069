// SPDX-License-Identifier: GPL-2.0
/*
 * stress_rds_links SEED LINK OWNER_ADDRESS PEER_ADDRESS
 *
 * Checks that a cookie which its socket still holds reaches no other buffer.
 * The addresses are on a link that comes and goes, so any call may fail and
 * none may block.
 *
 * A keeper maps buffers on each link, and holds their cookies while two more
 * links come. Beside it, one process after another maps and frees buffers until
 * it is killed. Both write with their own cookies and with the keeper's old
 * ones, and each write carries the tag of the mapping that it is meant for.
 *
 * RDS may give out again a key that has been freed, even while writes with it
 * are queued, and a freed mapping stays writable for a time. So a tag is out of
 * place only if its mapping is still held after the tag has been seen. A process
 * that is killed cannot say when it lets go, so only the keeper's count as held.
 */
#include <arpa/inet.h>
#include <linux/rds.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "stress.h"

#define LONGEST_LIFE_MS 20000
#define MAX_MAPPINGS (1 << 22)
/* More than 8 KiB, so that both of RDS's pools are used. */
#define WORDS (3 * 4096 / 8)
/* The buffers are in banks: the keeper's for three links, and then the killed processes'. */
#define BANK 16
#define KEPT (3 * BANK)
#define BUFFERS (KEPT + BANK)
/* A write that is refused breaks the connection, so this many mappings come before each. */
#define PACE 24

/* Only @held ever changes, because a queued write reads @tag from here. */
struct mapping {
	uint64_t tag;
	rds_rdma_cookie_t cookie;
	ino_t link;
	unsigned int buffer, words, owner;
	atomic_bool held;
};

static struct {
	_Atomic uint64_t buffers[BUFFERS][WORDS];
	struct mapping *_Atomic mapped[BUFFERS];
	atomic_uint num_mappings, old_write_due;
	struct mapping mappings[MAX_MAPPINGS];
} *shared;

static struct endpoint {
	int fd;
	struct sockaddr_in name;
} owners[2], peer;

static char *link_path, **addresses;
/*
 * Whether a message has come since the last transfer. Transfers that piled up while
 * the connection was down would break it again, one after another, as their keys went.
 */
static bool connected;

/* A number that no other link has had, or 0 while there is none. */
static ino_t present_link(void)
{
	struct stat status;

	return stat(link_path, &status) ? 0 : status.st_ino;
}

/* The upper half vouches for the lower, so that a mixture of two tags is not a third. */
static uint64_t tag_of(uint32_t number)
{
	return (uint64_t)((number + 1) * 0x9e3779b1) << 32 | number;
}

static void check_word(unsigned int buffer, unsigned int index)
{
	uint64_t word = shared->buffers[buffer][index];
	struct mapping *meant;

	/* A write that is under way may have stored only some of its bytes. */
	for (int waits = 0; word != tag_of(word) || (uint32_t)word >= shared->num_mappings; waits++) {
		if (waits == 100)
			errx(1, "buffer %u has %#lx, which nobody wrote", buffer, word);
		usleep(100000);
		word = shared->buffers[buffer][index];
	}
	meant = &shared->mappings[(uint32_t)word];
	if (meant->buffer != buffer && meant->held)
		errx(1, "a write for buffer %u, whose cookie %#lx is still held, reached buffer %u",
		     meant->buffer, (uint64_t)meant->cookie, buffer);
}

static void check_buffers(void)
{
	bool written = false;

	for (unsigned int buffer = 0; buffer < BUFFERS; buffer++) {
		for (unsigned int index = 0; index < WORDS; index++) {
			if (shared->buffers[buffer][index]) {
				check_word(buffer, index);
				written = true;
			}
		}
	}
	if (written)
		count("rds buffer check");
}

static void open_endpoint(struct endpoint *end, const char *address)
{
	socklen_t length = sizeof(end->name);
	int transport = RDS_TRANS_IB;

	end->fd = socket(AF_RDS, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
	end->name = (struct sockaddr_in){ AF_INET, .sin_addr = { inet_addr(address) } };
	if (setsockopt(end->fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, sizeof(transport)))
		err(1, "no IB transport");
	while (running() && bind(end->fd, (void *)&end->name, length))
		usleep(300000);
	if (getsockname(end->fd, (void *)&end->name, &length))
		err(1, "getsockname");
}

static void open_endpoints(void)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(owners); i++)
		open_endpoint(&owners[i], addresses[0]);
	open_endpoint(&peer, addresses[1]);
}

static void receive_all(void)
{
	char byte;

	for (unsigned int i = 0; i < ARRAY_SIZE(owners); i++)
		while (recv(owners[i].fd, &byte, 1, 0) >= 0)
			connected = true;
	while (recv(peer.fd, &byte, 1, 0) >= 0)
		connected = true;
}

static bool send_with(struct endpoint *from, struct endpoint *to, int type, const void *args,
		      size_t size)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(struct rds_rdma_args))];
	} control = { .header = { CMSG_LEN(size), SOL_RDS, type } };
	struct msghdr message = {
		.msg_name = &to->name,
		.msg_namelen = sizeof(to->name),
		.msg_iov = &(struct iovec){ "", below(2) },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(size),
	};

	memcpy(CMSG_DATA(&control.header), args, size);
	return sendmsg(from->fd, &message, 0) >= 0;
}

static bool transfer(struct mapping *mapping, uint64_t *word, uint64_t flags)
{
	struct rds_iovec local = { (uintptr_t)word, sizeof(*word) };
	struct rds_rdma_args args = {
		.cookie = mapping->cookie,
		.remote_vec = { below(mapping->words) * sizeof(*word), sizeof(*word) },
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		.flags = flags,
	};

	connected = false;
	return send_with(&peer, &owners[mapping->owner], RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

static void use(struct mapping *mapping)
{
	uint64_t flags = below(4) ? 0 : RDS_RDMA_SILENT;
	struct endpoint *owner = &owners[mapping->owner];
	static uint64_t unread;

	if (!connected)
		sendto(peer.fd, "", 1, 0, (void *)&owner->name, sizeof(owner->name));
	else if (below(4))
		transfer(mapping, &mapping->tag, flags | RDS_RDMA_READWRITE);
	else
		transfer(mapping, &unread, flags);
}

static void free_mr(unsigned int buffer)
{
	struct mapping *mapping = atomic_exchange(&shared->mapped[buffer], NULL);
	struct rds_free_mr_args args = { mapping->cookie, below(4) ? 0 : RDS_RDMA_INVALIDATE };

	mapping->held = false;
	setsockopt(owners[mapping->owner].fd, SOL_RDS, RDS_FREE_MR, &args, sizeof(args));
}

static void get_mr(unsigned int buffer, ino_t link, uint64_t flags)
{
	unsigned int owner = below(ARRAY_SIZE(owners)), words = 1 + below(WORDS), number;
	rds_rdma_cookie_t cookie;
	struct rds_get_mr_args args = {
		{ (uintptr_t)shared->buffers[buffer], words * sizeof(uint64_t) },
		(uintptr_t)&cookie, flags,
	};

	if (!send_with(&owners[owner], &peer, RDS_CMSG_RDMA_MAP, &args, sizeof(args)))
		return;
	count("rds map on visitor");
	number = shared->num_mappings++;
	if (number >= MAX_MAPPINGS)
		errx(1, "the run is too long for the table of mappings");
	shared->mappings[number] = (struct mapping){
		tag_of(number), cookie, link, buffer, words, owner, buffer < KEPT,
	};
	shared->mapped[buffer] = &shared->mappings[number];
	/* A mapping that was made while the link changed may be of either link. */
	if (present_link() != link)
		free_mr(buffer);
}

static bool has_twin(const struct mapping *mapping)
{
	for (unsigned int buffer = 0; buffer < BUFFERS; buffer++) {
		struct mapping *other = shared->mapped[buffer];

		if (other && other != mapping && (uint32_t)other->cookie == (uint32_t)mapping->cookie)
			return true;
	}
	return false;
}

/* A cookie whose key another mapping has is the likeliest to go astray, so it waits for no turn. */
static void write_with_old_cookie(ino_t link)
{
	bool due = shared->num_mappings >= shared->old_write_due;
	unsigned int start = below(KEPT);
	struct mapping *chosen = NULL;

	for (unsigned int i = 0; i < KEPT; i++) {
		struct mapping *mapping = shared->mapped[(start + i) % KEPT];

		if (mapping && mapping->link < link && ((due && !chosen) || has_twin(mapping)))
			chosen = mapping;
	}
	if (chosen && transfer(chosen, &chosen->tag, RDS_RDMA_READWRITE)) {
		count("rds write with old cookie");
		shared->old_write_due = shared->num_mappings + PACE;
	}
}

/* Waits a moment, and returns the present link. */
static ino_t next_turn(void)
{
	static ino_t last;
	ino_t link;

	usleep(below(100000));
	receive_all();
	link = present_link();
	if (link != last)
		connected = false;
	if (connected)
		write_with_old_cookie(link);
	last = link;
	return link;
}

static void keep(void)
{
	unsigned int bank = 0;
	ino_t bank_link = 0;

	for (open_endpoints(); running(); check_buffers()) {
		ino_t link = next_turn();
		struct mapping *mapping;
		unsigned int buffer;

		if (!link)
			continue;
		if (link != bank_link) {
			bank = (bank + BANK) % KEPT;
			bank_link = link;
			shared->old_write_due = shared->num_mappings + PACE;
		}

		buffer = bank + below(BANK);
		mapping = shared->mapped[buffer];
		if (!mapping)
			get_mr(buffer, link, 0);
		else if (mapping->link == link)
			use(mapping);
		else
			free_mr(buffer);
	}
}

static void churn(void)
{
	for (unsigned int buffer = KEPT; buffer < BUFFERS; buffer++)
		shared->mapped[buffer] = NULL;

	for (open_endpoints(); running();) {
		unsigned int buffer = KEPT + below(BANK);
		ino_t link = next_turn();

		if (!link)
			continue;
		if (!shared->mapped[buffer])
			get_mr(buffer, link, below(8) ? 0 : RDS_RDMA_USE_ONCE);
		else if (below(2))
			use(shared->mapped[buffer]);
		else
			free_mr(buffer);
	}
}

int main(int argc, char **argv)
{
	if (argc != 5)
		errx(2, "usage: stress_rds_links SEED LINK OWNER_ADDRESS PEER_ADDRESS");
	srandom(atoi(argv[1]));
	addresses = argv + 3;
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
		      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (shared == MAP_FAILED || asprintf(&link_path, "/sys/class/infiniband/%s", argv[2]) < 0)
		err(1, "no memory");

	run_with_victims(keep, churn, LONGEST_LIFE_MS, "kill rds process");
	check_buffers();
	return 0;
}
