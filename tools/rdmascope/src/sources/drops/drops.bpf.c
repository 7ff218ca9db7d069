// SPDX-License-Identifier: GPL-2.0
/* Counts the packets of soft-RoCE, and of TCP for soft-iWARP, that the kernel drops. */
#include <linux/bpf.h>
#include <linux/if_ether.h>
#include <linux/in.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_tracing.h>

#define ROCE_PORT	4791

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
enum skb_drop_reason { SKB_DROP_REASON_NOT_SPECIFIED };

struct net_device {
	char name[16];
};

struct sk_buff {
	struct net_device *dev;
	unsigned char *head;
	__u16 protocol, network_header;
};

#pragma clang attribute pop

struct place {
	__u8 source[16], destination[16], netdev[16];
	__u32 reason, is_tcp;
};

struct tally {
	__u64 packets;
	__u8 function[48];
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct place);
	__type(value, struct tally);
} drops SEC(".maps");

SEC("tp_btf/kfree_skb")
int BPF_PROG(dropped, struct sk_buff *skb, void *location, __u32 reason)
{
	struct tally first = { 1 }, *tally;
	struct place place = { .reason = reason };
	struct net_device *netdev;
	__u8 *packet, header[40];
	__u16 port = 0;
	__u32 protocol;

	/* rxe frees every packet that it has taken with no reason. */
	if (reason <= bpf_core_enum_value(enum skb_drop_reason, SKB_DROP_REASON_NOT_SPECIFIED))
		return 0;

	packet = BPF_CORE_READ(skb, head) + skb->network_header;
	bpf_probe_read_kernel(header, sizeof(header), packet);
	if (skb->protocol == bpf_htons(ETH_P_IP)) {
		protocol = header[9];
		packet += (header[0] & 15) * 4;
		*(__u16 *)&place.source[10] = *(__u16 *)&place.destination[10] = 0xffff;
		__builtin_memcpy(&place.source[12], &header[12], 4);
		__builtin_memcpy(&place.destination[12], &header[16], 4);
	} else if (skb->protocol == bpf_htons(ETH_P_IPV6)) {
		protocol = header[6];
		packet += sizeof(header);
		__builtin_memcpy(place.source, &header[8], 16);
		__builtin_memcpy(place.destination, &header[24], 16);
	} else {
		return 0;
	}
	bpf_probe_read_kernel(&port, sizeof(port), packet + 2);
	place.is_tcp = protocol == IPPROTO_TCP;
	if (!place.is_tcp && (protocol != IPPROTO_UDP || port != bpf_htons(ROCE_PORT)))
		return 0;

	netdev = BPF_CORE_READ(skb, dev);
	bpf_core_read_str(place.netdev, sizeof(place.netdev), &netdev->name);
	tally = bpf_map_lookup_elem(&drops, &place);
	if (tally) {
		__sync_fetch_and_add(&tally->packets, 1);
		return 0;
	}
	BPF_SNPRINTF((char *)first.function, sizeof(first.function), "%ps", location);
	bpf_map_update_elem(&drops, &place, &first, BPF_NOEXIST);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
