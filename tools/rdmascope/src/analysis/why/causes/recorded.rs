// SPDX-License-Identifier: GPL-2.0

//! What only a recorder sees. `analysis::past` says these of a process or an object.

use crate::analysis::why::Cause;

const fn cause(
    family: &'static str,
    id: &'static str,
    of_many: &'static str,
    explanation: &'static str,
) -> Cause {
    Cause {
        id,
        family,
        of_many,
        before_peer: "",
        explanation,
        scenarios: &[],
    }
}

pub const MEMLOCK_EXCEEDED: Cause = cause(
    "refused",
    "memlock-exceeded",
    "could not pin memory within their memlock limits",
    "A registration failed, and its pages with those that the process had pinned are more than \
     its `RLIMIT_MEMLOCK`.",
);

pub const CGROUP_FULL: Cause = cause(
    "refused",
    "cgroup-full",
    "were refused by their rdma cgroup",
    "A context or an object could not be made, because a cgroup had all that its `rdma.max` \
     allows.",
);

pub const BEYOND_DEVICE_LIMIT: Cause = cause(
    "refused",
    "beyond-device-limit",
    "asked for more than the device allows",
    "A call failed, and a size or a count that it gave is above the device's maximum.",
);

pub const BAD_TRANSITION: Cause = cause(
    "refused",
    "bad-transition",
    "were refused a transition",
    "`ibv_modify_qp` lacked an attribute that the transition needs, had one that it does not \
     take, or named a state that cannot follow the QP's own.",
);

pub const BAD_ARGUMENT: Cause = cause(
    "refused",
    "bad-argument",
    "gave a call a value that it does not take",
    "A call failed, and one of its values breaks a rule of the verbs.",
);

pub const BAD_GID_INDEX: Cause = cause(
    "refused",
    "bad-gid-index",
    "were given a GID index that has no GID",
    "An address was refused, and its `sgid_index` is beyond the port's GID table or names an \
     empty entry. Or it has no GID at all, on RoCE.",
);

pub const NO_ROUTE: Cause = cause(
    "refused",
    "no-route",
    "had no route to their peer",
    "On RoCE, the kernel found no route or no neighbour from the chosen GID to the peer's. A \
     link-local GID, as that at index 0 mostly is, is the usual reason.",
);

pub const BAD_MEMORY: Cause = cause(
    "refused",
    "bad-memory",
    "could not register memory",
    "A registration failed with EFAULT: some of the range is not mapped, is not writable though \
     the access flags need that, or is not ordinary memory.",
);

pub const STILL_IN_USE: Cause = cause(
    "refused",
    "still-in-use",
    "could not be destroyed",
    "A PD, a CQ or an SRQ could not be destroyed, because another object uses it.",
);

pub const CALL_FAILED: Cause = cause(
    "refused",
    "call-failed",
    "had a call fail",
    "A call failed for none of the reasons above. The evidence is its errno and its arguments.",
);

pub const PEER_DIED: Cause = cause(
    "went-first",
    "peer-died",
    "died while others were connected to them",
    "A process was killed, or exited with an error, and then a QP that was connected to one of \
     its own failed, or that QP's owner did. It is certain if the QP itself was seen to get no \
     answer, and likely if only the port's counters or an exit status tell.",
);

pub const PEER_CLOSED_FIRST: Cause = cause(
    "went-first",
    "peer-closed-first",
    "closed a connection that was still in use",
    "A process closed or destroyed a QP, or exited with 0, and then the QP at the other end ran \
     out of retries.",
);

pub const UNREACHABLE: Cause = cause(
    "setup",
    "unreachable",
    "got no answer to a request for a connection",
    "rdma_cm gave up on a connection with UNREACHABLE or CONNECT_ERROR, and the process made \
     none to that address later.",
);

pub const DEVICE_FAILED: Cause = cause(
    "device",
    "device-failed",
    "had a fatal error",
    "A device, or an SRQ on it, raised a fatal asynchronous event.",
);

pub const FAILED_EXIT: Cause = cause(
    "failed",
    "failed-exit",
    "exited with an error",
    "A warning. A process exited with an error while it had connections, or just after, and no \
     other cause is known. The error may have nothing to do with RDMA.",
);
