/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Share a protection domain between processes that each keep their own verbs
 * context. See shared-pd.rst in rdmascope's manual.
 *
 * The functions are thread safe. One that fails sets errno and changes nothing.
 */
#ifndef RDMA_PD_SHARE_H
#define RDMA_PD_SHARE_H

#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * rdma_pd_export() - Make a file descriptor that stands for a PD
 * @pd: An allocated or imported PD
 *
 * Whoever holds the descriptor can import the PD for as long as the PD lives.
 * The descriptor is close-on-exec and does not keep the PD alive.
 *
 * Return: the descriptor, or -1 with errno set to
 * * EOPNOTSUPP      - the device's driver does not share PDs
 * * EPROTONOSUPPORT - the kernel does not share PDs
 * * EIO             - the device has been removed
 * * EMFILE, ENFILE or ENOMEM
 */
int rdma_pd_export(struct ibv_pd *pd);

/**
 * rdma_pd_import() - Give a context a hold on an exported PD
 * @context: A context on the PD's device
 * @fd: A descriptor from rdma_pd_export(). The caller may close it afterwards.
 *
 * Return: a PD for use with any libibverbs call, or NULL with errno set to
 * * EBADF           - @fd is not the descriptor of an exported PD
 * * ESTALE          - the PD no longer exists
 * * EXDEV           - the PD is on another device
 * * EEXIST          - @context already holds the PD
 * * EAGAIN          - the caller's rdma cgroup is at its hca_object limit
 * * EOPNOTSUPP      - the device's driver does not share PDs
 * * EPROTONOSUPPORT - the kernel does not share PDs
 * * EIO             - the device has been removed
 * * ENOMEM
 */
struct ibv_pd *rdma_pd_import(struct ibv_context *context, int fd);

/**
 * rdma_pd_release() - Drop a context's hold on a PD, and free @pd
 * @pd: An allocated or imported PD
 *
 * The PD is destroyed with its last hold. ibv_dealloc_pd() has the same effect.
 *
 * Return: 0, or -1 with errno set to
 * * EBUSY - this context still has objects on the PD
 */
int rdma_pd_release(struct ibv_pd *pd);

#ifdef __cplusplus
}
#endif

#endif /* RDMA_PD_SHARE_H */
