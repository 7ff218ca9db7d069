// SPDX-License-Identifier: GPL-2.0
/*
 * card_context DRIVER KIND [FIELD=VALUE...]: prints the raw record that mlx5 or
 * hns would give for a qp, cq, mr or srq with those fields, in hexadecimal.
 *
 * It is built with the kernel's own layouts and macros, so that the reader's
 * tables are checked against something else than themselves.
 */

#include <arpa/inet.h>
#include <endian.h>
#include <err.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <linux/types.h>

#define u8 __u8
#define u32 __u32
#define cpu_to_be32 htobe32
#define cpu_to_be64 htobe64
#define be32_to_cpu be32toh
#define cpu_to_le32 htole32
#define BIT(number) (1U << (number))
#define BIT_ULL(number) (1ULL << (number))
#define DECLARE_FLEX_ARRAY __DECLARE_FLEX_ARRAY
#define BUILD_BUG_ON(wrong) _Static_assert(!(wrong), #wrong)
#define BUILD_BUG_ON_ZERO(wrong) 0
#define GENMASK(high, low) ((u32)((2ULL << (high)) - (1ULL << (low))))
#define FIELD_PREP(mask, value) ((u32)(value) << __builtin_ctz(mask))

#include <mlx5_ifc.h>
#include <mlx5_macros.h>
#include <hns_contexts.h>

static char **settings;
static int unused;

static const char *text(const char *name)
{
	size_t length = strlen(name);

	for (char **word = settings; *word; word++) {
		if (!strncasecmp(*word, name, length) && (*word)[length] == '=') {
			unused--;
			return *word + length + 1;
		}
	}
	return NULL;
}

static __u64 number(const char *name)
{
	return strtoull(text(name) ?: "0", NULL, 0);
}

static void put_gid(void *to, const char *name)
{
	if (inet_pton(AF_INET6, text(name) ?: "::", to) != 1)
		errx(1, "%s is no GID", name);
}

static void print(const void *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		printf("%02x", ((const u8 *)bytes)[i]);
}

#define SEGMENT(name, length, type) \
	__be32 name[MLX5_ST_SZ_DW(resource_dump_##name##_segment)] = {}; \
	MLX5_SET(resource_dump_segment_header, name, length_dw, (sizeof(name) + (length)) / 4); \
	MLX5_SET(resource_dump_segment_header, name, segment_type, type)

/* Firmware chooses the resource's type, and the kernel has no names for the others. */
static void print_dump(u32 type, const void *output, size_t length)
{
	u32 index = number("index");

	SEGMENT(info, 0, 0xfffe);
	SEGMENT(command, 0, 0xfffa);
	SEGMENT(resource, length, type);
	SEGMENT(terminate, 0, 0xfffb);
	MLX5_SET(resource_dump_command_segment, command, segment_called, type);
	MLX5_SET(resource_dump_command_segment, command, index1, index);
	MLX5_SET(resource_dump_resource_segment, resource, index1, index);
	print(info, sizeof(info));
	print(command, sizeof(command));
	print(resource, sizeof(resource));
	print(output, length);
	print(terminate, sizeof(terminate));
}

#define QPC(field) MLX5_SET(qpc, context, field, number(#field))
#define ADS(field) MLX5_SET(ads, path, field, number(#field))
#define CQC(field) MLX5_SET(cqc, context, field, number(#field))
#define MKC(field) MLX5_SET(mkc, context, field, number(#field))

static void mlx5_qp(void)
{
	__be64 output[MLX5_ST_SZ_QW(query_qp_out)] = {};
	void *context = MLX5_ADDR_OF(query_qp_out, output, qpc);
	void *path = MLX5_ADDR_OF(qpc, context, primary_address_path);

	QPC(state);
	QPC(st);
	QPC(mtu);
	QPC(log_rq_size);
	QPC(no_sq);
	QPC(log_sq_size);
	QPC(remote_qpn);
	QPC(retry_count);
	QPC(rnr_retry);
	QPC(cur_rnr_retry);
	QPC(cur_retry_count);
	QPC(next_send_psn);
	QPC(cqn_snd);
	QPC(last_acked_psn);
	QPC(rre);
	QPC(rwe);
	QPC(rae);
	QPC(min_rnr_nak);
	QPC(next_rcv_psn);
	QPC(cqn_rcv);
	QPC(rq_type);
	QPC(hw_sq_wqebb_counter);
	QPC(sw_sq_wqebb_counter);
	QPC(hw_rq_counter);
	QPC(sw_rq_counter);
	ADS(grh);
	ADS(rlid);
	ADS(ack_timeout);
	ADS(src_addr_index);
	ADS(vhca_port_num);
	put_gid(MLX5_ADDR_OF(ads, path, rgid_rip), "rgid_rip");
	print_dump(0x4000, output, sizeof(output));
}

static void mlx5_cq(void)
{
	__be64 output[MLX5_ST_SZ_QW(query_cq_out)] = {};
	void *context = MLX5_ADDR_OF(query_cq_out, output, cq_context);

	CQC(status);
	CQC(oi);
	CQC(log_cq_size);
	CQC(consumer_counter);
	CQC(producer_counter);
	print_dump(0x4020, output, sizeof(output));
}

static void mlx5_mr(void)
{
	__be64 output[MLX5_ST_SZ_QW(query_mkey_out)] = {};
	void *context = MLX5_ADDR_OF(query_mkey_out, output, memory_key_mkey_entry);

	MKC(free);
	MKC(a);
	MKC(rw);
	MKC(rr);
	MKC(lw);
	MKC(lr);
	MKC(mkey_7_0);
	MKC(length64);
	MLX5_SET64(mkc, context, start_addr, number("start_addr"));
	MLX5_SET64(mkc, context, len, number("len"));
	print_dump(0x4030, output, sizeof(output));
}

#define HNS(kind, field) hr_reg_write(&context, kind##_##field, number(#field))

static void hns_qp(void)
{
	struct hns_roce_v2_qp_context context = {};
	u8 congestion[64] = {};

	HNS(QPC, SQ_SHIFT);
	HNS(QPC, RQ_SHIFT);
	HNS(QPC, GMV_IDX);
	HNS(QPC, MTU);
	HNS(QPC, AT);
	HNS(QPC, DQPN);
	HNS(QPC, SQ_TX_ERR);
	HNS(QPC, SQ_RX_ERR);
	HNS(QPC, RQ_TX_ERR);
	HNS(QPC, RQ_RX_ERR);
	HNS(QPC, QP_ST);
	HNS(QPC, SRQN);
	HNS(QPC, SRQ_EN);
	HNS(QPC, RRE);
	HNS(QPC, RWE);
	HNS(QPC, ATE);
	HNS(QPC, RX_CQN);
	HNS(QPC, MIN_RNR_TIME);
	HNS(QPC, RQ_PRODUCER_IDX);
	HNS(QPC, RQ_CONSUMER_IDX);
	HNS(QPC, RX_REQ_EPSN);
	HNS(QPC, SQ_PRODUCER_IDX);
	HNS(QPC, SQ_CONSUMER_IDX);
	HNS(QPC, SQ_CUR_PSN);
	HNS(QPC, RETRY_NUM_INIT);
	HNS(QPC, RETRY_CNT);
	HNS(QPC, RX_ACK_EPSN);
	HNS(QPC, RNR_NUM_INIT);
	HNS(QPC, RNR_CNT);
	HNS(QPC, TX_CQN);
	HNS(QPC, ERR_TYPE);
	put_gid(context.dgid, "dgid");
	print(&context, sizeof(context));
	print(congestion, sizeof(congestion));
}

static void hns_cq(void)
{
	struct hns_roce_v2_cq_context context = {};

	HNS(CQC, CQ_ST);
	HNS(CQC, SHIFT);
	HNS(CQC, CQN);
	HNS(CQC, CQ_PRODUCER_IDX);
	HNS(CQC, CQ_CONSUMER_IDX);
	print(&context, sizeof(context));
}

static void hns_mr(void)
{
	struct hns_roce_v2_mpt_entry context = {};
	__u64 length = number("len"), address = number("va");

	HNS(MPT, ST);
	HNS(MPT, ATOMIC_EN);
	HNS(MPT, RR_EN);
	HNS(MPT, RW_EN);
	HNS(MPT, LW_EN);
	HNS(MPT, LKEY);
	context.len_l = cpu_to_le32(length);
	context.len_h = cpu_to_le32(length >> 32);
	context.va_l = cpu_to_le32(address);
	context.va_h = cpu_to_le32(address >> 32);
	print(&context, sizeof(context));
}

static void hns_srq(void)
{
	struct hns_roce_srq_context context = {};

	HNS(SRQC, SRQ_ST);
	HNS(SRQC, SHIFT);
	HNS(SRQC, SRQN);
	HNS(SRQC, LIMIT_WL);
	HNS(SRQC, PRODUCER_IDX);
	HNS(SRQC, CONSUMER_IDX);
	print(&context, sizeof(context));
}

static const struct maker {
	const char *driver, *kind;
	void (*make)(void);
} makers[] = {
	{ "mlx5", "qp", mlx5_qp },
	{ "mlx5", "cq", mlx5_cq },
	{ "mlx5", "mr", mlx5_mr },
	{ "hns", "qp", hns_qp },
	{ "hns", "cq", hns_cq },
	{ "hns", "mr", hns_mr },
	{ "hns", "srq", hns_srq },
	{}
};

int main(int argc, char **argv)
{
	for (const struct maker *maker = makers; argc > 2 && maker->make; maker++) {
		if (strcmp(maker->driver, argv[1]) || strcmp(maker->kind, argv[2]))
			continue;
		settings = argv + 3;
		unused = argc - 3;
		maker->make();
		if (unused)
			errx(1, "a field is unknown");
		return 0;
	}
	errx(1, "usage: card_context mlx5|hns qp|cq|mr|srq [FIELD=VALUE...]");
}
