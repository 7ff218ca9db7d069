// SPDX-License-Identifier: GPL-2.0

//! A program written against the released library. It must build as it is, for ever.
//!
//! It builds every struct field by field, and matches every enum without a wildcard.

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use rdmascope::model::*;
use rdmascope::*;

/// Compiles only while these are all of the enum's variants.
macro_rules! all_variants {
    ($($type:path: $($variant:ident)*;)*) => {$({
        use $type as Enum;
        let _ = |value: &Enum| match value {
            $(Enum::$variant { .. })|* => {}
        };
    })*};
}

/// Compiles only while these are all of the struct's fields, and a literal can give them.
macro_rules! all_fields {
    ($($type:path: $($field:ident)*;)*) => {$({
        use $type as Struct;
        let _ = |Struct { $($field),* }| _ = Struct { $($field),* };
    })*};
}

fn shapes() {
    all_variants! {
        diff::Verb: Added Removed Changed;
        model::Topic: Objects Owners Sharers Keys Details Raw Rings Ports Rds Other;
        model::QpState: Reset Init Rtr Rts Sqd Sqe Err Other;
        model::QpType: Smi Gsi Rc Uc Ud RawIpv6 RawEthertype RawPacket XrcIni XrcTgt Driver Other;
        model::SrqType: Basic Xrc TagMatching Other;
        model::PollContext: Softirq Workqueue UnboundWorkqueue Direct Other;
        model::CmState: Idle AddrQuery AddrResolved RouteQuery RouteResolved Connect Disconnect
            AddrBound Listen DeviceRemoval Destroying AddrinfoQuery AddrinfoResolved Other;
        model::PortSpace: Ipoib Tcp Udp Ib Other;
        model::PortState: Nop Down Init Armed Active ActiveDefer Other;
        model::PhysState: Nop Sleep Polling Disabled Training LinkUp ErrorRecovery PhyTest Other;
        model::Kind: Ctx Pd Qp Cq Mr Srq Cm;
        model::RingQueue: Send Receive Shared;
        model::Owner: Process Exited Outside Kernel Unknown;
        model::ProcessState: Running Sleeping Stopped Zombie Other;
        model::DriverValue: Number Negative Text;
        print::Style: Heading Faint Good Warning Bad;
        raw::Contents: Rxe Opaque Undecodable;
        rds::stock::Queue: Receive Send Retransmit;
        tree::Item: Ctx Pd Qp Cq Mr Srq Cm;
        why::Cause: PortDown GsiError MalformedRing CqOverrun CqFull PathMtu NetdevMtu AccessDenied
            NoReceive SrqEmpty RnrWait PeerDestroyed PeerNotReady WrongGid WrongQpn WrongPsn
            TimeoutZero NoAnswer RetriesExhausted NotRts NotStarted ReadLimitZero Fence QpError
            IdlePeerGone NotAccepted ConnectWait;
        why::SubjectKind: Port Qp Cq Srq Cm;
        wqe::Slots: Outstanding Range;
        wire::Error: NotRxe Version Truncated Length Section;
        wire::Value: Absent Bool U32 U64 Hex Choice Flags Gid;
        wire::Show: Named Raw Hex;
    }
    all_fields! {
        activity::Frame: time_ns owners queues;
        activity::OwnerActivity: owner name usage change growing;
        activity::QueueActivity: device kind id owner state send receive completions sent_per_second
            received_per_second;
        collect::Request: device kinds raw port_tables rings rds pid pd interval;
        diff::Change: change kind device id holder fields;
        diff::FieldChange: name old new;
        metrics::Family: name metric_type help series;
        metrics::Series: labels value;
        model::Device: index name driver protocol node_guid firmware ports contexts pds qps cqs mrs
            srqs cm_ids rings;
        model::Port: number state phys_state lid netdev gids counters;
        model::Netdev: name mtu;
        model::Gid: index address gid_type;
        model::Snapshot: host omitted earlier sample;
        model::Host: name kernel boot_id modules privileged pid_namespace net_namespace;
        model::Sample: time_ns monotonic_ns devices processes cgroups rds;
        model::Omission: topic message;
        model::Context: id owner;
        model::Pd: id owner context users sharers local_dma_lkey unsafe_global_rkey;
        model::Sharer: context owner;
        model::Qp: id owner port pd qp_type state remote_qpn sq_psn rq_psn driver raw;
        model::Cq: id owner context cqe users poll_context driver raw;
        model::Mr: id owner pd length lkey rkey driver raw;
        model::Srq: id owner pd srq_type cq qp_count qps driver raw;
        model::CmId: id owner port state port_space qpn source destination driver;
        model::Ring: queue id data;
        model::Process: pid name uid state start_ticks cgroup pinned_bytes memlock_bytes;
        model::Cgroup: path devices;
        model::CgroupDevice: device handles objects;
        model::Charge: used limit;
        peer::Peer: qpn address device owner;
        queues::Fill: depth capacity;
        raw::Raw: device object owner bytes;
        raw::Outline: sections rings unknown;
        raw::Node: name section children;
        rds::Rds: sockets pools;
        rds::SocketMrs: program pid gets puts in_use address port tos;
        rds::Pool: name limit waits depleted;
        rds::stock::Counter: name value;
        rds::stock::Socket: bound connected send_buffer receive_buffer inode;
        rds::stock::Connection: local remote tos transport next_tx next_rx sending connecting
            connected;
        rds::stock::Message: local remote tos sequence bytes;
        rds::stock::TcpSocket: local remote header_remaining data_remaining sent_next
            expected_unacked seen_unacked;
        rds::stock::IbConnection: local remote local_gid remote_gid max_send_wr max_recv_wr
            max_send_sge pool_mrs pool_pages tos sl;
        select::OwnerFilter: pid name cgroup;
        tree::Node: device item children;
        usage::Usage: objects registered_bytes pinned_bytes on_demand_mrs on_demand_bytes
            ring_bytes;
        why::Finding: root consequences;
        why::Observation: cause subject summary evidence remedy;
        why::Diagnosis: findings examined_qps notes;
        wqe::Listing: device id complete node ring;
        wire::Header: version kind length id;
        wire::ring_file::Range: index count;
        wire::ring_file::Query: device queue id range;
        wire::Layout: id name size fields;
        wire::Qp: qpn qp_type state kernel pdn send_cqn recv_cqn srqn access qkey signal_all
            sq_draining max_inline;
        wire::Path: port sgid dgid dest_qpn sgid_index hop_limit traffic_class flow_label udp_sport
            path_mtu port_mtu netdev_mtu;
        wire::Requester: start_psn next_psn unacked_psn sq_next_index waits timeout retry_cnt
            retries_left rnr_retry rnr_retries_left max_rd_atomic rd_atomic_left retrying
            ack_timer_pending rnr_timer_pending packets_out packets_queued task timeouts
            rnr_naks_received seq_naks_received;
        wire::Responder: start_psn expected_psn msn status aeth_syndrome sent_psn_nak dropping resid
            min_rnr_timer max_dest_rd_atomic packets_queued task rnr_naks_sent seq_naks_sent
            rnr_drops;
        wire::FirstError: side status opcode request cause wr_id length time_ns;
        wire::Cq: cqn index kernel arm_state num_wq overruns;
        wire::Mr: mr_type state access lkey rkey iova length pinned_bytes page_shift pages num_mw;
        wire::Srq: kernel pdn limit error num_qp;
        wire::Ring: queue ring_state capacity depth producer_index consumer_index max_sge slot_bytes
            ring_bytes;
        wire::Wqe: index slot cut wr_id opcode flags state status first_psn last_psn length resid
            num_sge remote_addr rkey imm remote_qpn remote_qkey;
        wire::Sge: addr length lkey;
    }
}

fn snapshot() -> Snapshot {
    let owner = Owner::Process { pid: 7 };
    let attributes = [("sq_depth", 2), ("sq_capacity", 15), ("send_cqn", 4)];
    let qp = Qp {
        id: 17,
        owner: owner.clone(),
        port: Some(1),
        pd: Some(3),
        qp_type: QpType::Rc,
        state: QpState::Err,
        remote_qpn: Some(18),
        sq_psn: Some(1),
        rq_psn: None,
        driver: DriverAttrs(
            attributes
                .map(|(name, n)| (name.into(), DriverValue::Number(n)))
                .into(),
        ),
        raw: None,
    };
    let mr = Mr {
        id: 1,
        owner: owner.clone(),
        pd: Some(3),
        length: 4096,
        lkey: None,
        rkey: None,
        driver: DriverAttrs::default(),
        raw: Some(Bytes::from(&[1, 2][..])),
    };
    let pd = Pd {
        id: 3,
        owner: owner.clone(),
        context: Some(0),
        users: 2,
        sharers: Vec::new(),
        local_dma_lkey: None,
        unsafe_global_rkey: None,
    };
    let device = Device {
        name: "rxe0".into(),
        driver: Some("rxe".into()),
        contexts: vec![Context { id: 0, owner }],
        pds: vec![pd],
        qps: vec![qp],
        mrs: vec![mr],
        ..Device::default()
    };
    let sample = Sample {
        devices: vec![device],
        processes: vec![Process {
            pid: 7,
            name: "worker".into(),
            ..Process::default()
        }],
        ..Sample::default()
    };
    Snapshot {
        host: Host::default(),
        omitted: Vec::new(),
        earlier: Some(sample.clone()),
        sample,
    }
}

#[test]
fn it_reads_what_it_built() {
    shapes();
    let snapshot = snapshot();
    let (sample, owner) = (&snapshot.sample, Owner::Process { pid: 7 });
    let device = sample.device("rxe0").unwrap();
    let qp: &Qp = device.find(17).unwrap();
    let filter = select::OwnerFilter {
        pid: None,
        name: Some("work".into()),
        cgroup: None,
    };

    assert_eq!(sample.describe(&owner), "worker (pid 7)");
    assert_eq!(sample.timestamp(), "1970-01-01T00:00:00Z");
    assert!(device.is_rxe() && filter.holds(sample, qp));
    assert_eq!(
        qp.send_fill(),
        Some(queues::Fill {
            depth: 2,
            capacity: 15
        })
    );
    assert_eq!(Vec::from_iter(select::related_to_pd::<Cq>(device, 3)), [4]);
    assert_eq!(peer::Peers::find(sample).of(device, qp).unwrap().qpn, 18);
    assert_eq!(usage::by_owner(sample)[&owner].registered_bytes, 4096);
    assert_eq!(
        usage::on_device(device)[&owner].objects,
        usage::Counts::of(device)
    );
    assert_eq!(raw::from_sample(sample)[0].object, Some((Kind::Mr, 1)));
    assert!(wqe::list(device, RingQueue::Send, 17, wqe::Slots::Outstanding).is_err());

    let tree = tree::build(sample, &filter);
    let in_pd = &tree[&owner][0].children[0].children;
    assert!(matches!(in_pd[0].item, tree::Item::Qp(found) if std::ptr::eq(found, qp)));

    let mut monitor = activity::Monitor::new(sample.clone());
    let mut later = sample.clone();
    later.monotonic_ns = 1_000_000_000;
    later.devices[0].qps[0].sq_psn = Some(11);
    later.devices[0].mrs.clear();
    monitor.observe(later.clone());
    let frame = monitor.frame(&filter);
    assert_eq!(
        (frame.queues[0].rate(), frame.owners[0].change[&Kind::Mr]),
        (10, -1)
    );

    let changes = diff::compare(
        &snapshot,
        &Snapshot {
            sample: later,
            ..snapshot.clone()
        },
    );
    assert_eq!(
        changes.last().map(|it| (it.change, it.kind)),
        Some((diff::Verb::Removed, "mr"))
    );
}

#[test]
fn it_diagnoses_saves_and_prints() {
    let snapshot = snapshot();
    let diagnosis = why::diagnose(std::slice::from_ref(&snapshot)).unwrap();
    let root = &diagnosis.findings[0].root;
    assert_eq!(
        (root.cause, root.subject.to_string()),
        (why::Cause::QpError, "QP 17 on rxe0".into())
    );

    let mut text = Vec::new();
    metrics::write(&mut text, &metrics::gather(&snapshot, Some(&diagnosis), 5)).unwrap();
    assert!(String::from_utf8(text)
        .unwrap()
        .contains("findings{cause=\"qp-error\"} 1"));

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("host.json.gz");
    file::snapshot::save(&path, &snapshot).unwrap();
    assert_eq!(file::snapshot::load(&path).unwrap(), snapshot);
    assert_eq!(
        collect::Request::everything(Duration::ZERO).kinds,
        Kind::ALL
    );

    // Only compiled: it would write over the test runner's output.
    let _ = |mut out: print::Output| -> Result<ExitCode> {
        out.note_omissions(&snapshot, &[Topic::Keys]);
        writeln!(
            out,
            "{}",
            out.paint(print::Style::Good, text::plural(out.json, "QP"))
        )?;
        print::rds_table::table(&rds::Rds::collect()?.sockets).print(&mut out)?;
        Ok(out.finish(Ok(ExitCode::SUCCESS)))
    };
}
