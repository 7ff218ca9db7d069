// SPDX-License-Identifier: GPL-2.0

//! Whether a record of the log concerns RDMA, and what it names.

use std::fs;
use std::path::Path;

use crate::drivers::mlx5::logged;
use crate::model::{KernelUser, LogLine, Owner};
use crate::sources::files::read_text;
use crate::sources::kernel_users::Recent;

/// Of a device's lines, those that only inform are left out.
const WARNING: u32 = 4;
/// Priorities from here on are of what user space has written.
const FIRST_OF_USER: u32 = 8;
const MOST_CHARACTERS: usize = 240;
/// How the lines begin that a module writes of no user in particular.
const MODULES: [(&str, &str); 9] = [
    ("nvme_rdma:", "nvme_rdma"),
    ("nvmet_rdma:", "nvmet_rdma"),
    ("rpcrdma:", "rpcrdma"),
    ("svcrdma:", "rpcrdma"),
    ("RDS/IB:", "rds_rdma"),
    ("RDS/RDMA:", "rds_rdma"),
    ("iser:", "ib_iser"),
    ("isert:", "ib_isert"),
    ("ib_srp:", "ib_srp"),
];
const REFUSALS: [&str; 5] = [
    "Connect Invalid",
    "Connect for subsystem",
    "Connect incompatible",
    "authentication required",
    "authentication failed",
];

/// What is known of the host, apart from the record.
pub trait Names {
    /// The RDMA device that has this name, or is on the PCI function that has.
    fn device(&self, name: &str) -> Option<String>;
    fn users(&mut self) -> &[KernelUser];
    /// Whether the NVMe controller is over RDMA or, if it has gone, may have been.
    fn may_be_over_rdma(&self, controller: &str) -> bool;
}

impl Names for Recent {
    fn device(&self, name: &str) -> Option<String> {
        if name.is_empty() || name.starts_with('.') || name.contains('/') {
            return None;
        }
        if Path::new("/sys/class/infiniband").join(name).exists() {
            return Some(name.into());
        }
        let mut devices = fs::read_dir(format!("/sys/bus/pci/devices/{name}/infiniband")).ok()?;
        devices.next()?.ok()?.file_name().into_string().ok()
    }

    fn users(&mut self) -> &[KernelUser] {
        Recent::users(self)
    }

    fn may_be_over_rdma(&self, controller: &str) -> bool {
        let transport = read_text(format!("/sys/class/nvme/{controller}/transport"));
        transport.map_or_else(
            || Path::new("/sys/module/nvme_rdma").exists(),
            |it| it == "rdma",
        )
    }
}

#[derive(Default)]
pub struct Sorter<N = Recent> {
    names: N,
    /// The device of the latest line that had one. The rows of a dump name none.
    device: Option<String>,
}

impl<N: Names> Sorter<N> {
    /// `record` is as `/dev/kmsg` gives it: `PRIORITY,SEQUENCE,MICROSECONDS,FLAGS;TEXT`.
    pub fn line(&mut self, record: &str, since_ns: u64) -> Option<LogLine> {
        let (head, text) = record.lines().next()?.split_once(';')?;
        let mut fields = head.split(',');
        let priority = fields
            .next()?
            .parse()
            .ok()
            .filter(|&it| it < FIRST_OF_USER)?;
        let boot_ns = fields
            .nth(1)?
            .parse::<u64>()
            .ok()?
            .checked_mul(1000)
            .filter(|&it| it >= since_ns)?;
        let line = self
            .of_owner(text)
            .or_else(|| self.of_device(text, priority))?;
        Some(LogLine {
            boot_ns,
            text: text.chars().take(MOST_CHARACTERS).collect(),
            ..line
        })
    }

    fn user(&mut self, logged_as: &str) -> Option<Owner> {
        let mut users = self.names.users().iter();
        Some(users.find(|it| it.logged_as == logged_as)?.owner.clone())
    }

    fn of_owner(&mut self, text: &str) -> Option<LogLine> {
        let mut is_refusal = false;
        let owner = if let Some((controller, said)) = text
            .strip_prefix("nvme ")
            .and_then(|it| it.split_once(": "))
        {
            self.names.may_be_over_rdma(controller).then_some(())?;
            is_refusal = REFUSALS.iter().any(|it| said.contains(it));
            self.user(controller)
                .unwrap_or_else(|| Owner::kernel("nvme_rdma", Some(controller.into())))
        } else if let Some(rest) = text.strip_prefix("nfs: server ") {
            self.user(rest.split(' ').next()?)?
        } else if let Some((_, rest)) = text.split_once("ut of memory: Killed process ") {
            Owner::Process {
                pid: rest.split(' ').next()?.parse().ok()?,
            }
        } else {
            Owner::kernel(MODULES.iter().find(|it| text.starts_with(it.0))?.1, None)
        };
        Some(LogLine {
            owner: Some(owner),
            is_refusal,
            ..LogLine::default()
        })
    }

    fn of_device(&mut self, text: &str, priority: u32) -> Option<LogLine> {
        if let Some(dumped) = logged::completion(text) {
            return Some(LogLine {
                device: Some(self.device.clone()?),
                qpn: Some(dumped.qpn()),
                work: Some((dumped.index(), dumped.failure()?)),
                ..LogLine::default()
            });
        }
        // As `rxe0:`, `infiniband mlx5_0:` or `mlx5_core 0000:08:00.0:`.
        let mut words = text.split(' ').take(2).filter(|_| priority <= WARNING);
        self.device = Some(words.find_map(|it| self.names.device(it.trim_end_matches(':')))?);
        let qpn = text
            .split_once("qp#")
            .and_then(|it| it.1.split(' ').next()?.parse().ok());
        Some(LogLine {
            device: self.device.clone(),
            qpn,
            ..LogLine::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Default)]
    struct OneCard;

    impl Names for OneCard {
        fn device(&self, name: &str) -> Option<String> {
            ["mlx5_0", "0000:08:00.0"]
                .contains(&name)
                .then(|| "mlx5_0".into())
        }

        fn users(&mut self) -> &[KernelUser] {
            &[]
        }

        fn may_be_over_rdma(&self, controller: &str) -> bool {
            controller == "nvme1"
        }
    }

    #[test]
    fn only_the_kernels_own_recent_lines_about_rdma_are_kept() {
        let kept = |record| Sorter::<OneCard>::default().line(record, 5000).is_some();
        assert!(kept(
            "3,7,5,-;mlx5_core 0000:08:00.0: poll_health: Fatal error 1 detected\n DEVICE=+pci"
        ));
        assert!(kept("6,7,5,-;nvme nvme1: Reconnecting in 10 seconds..."));
        assert!(kept(
            "3,7,5,-;Memory cgroup out of memory: Killed process 7 (a) total-vm:1kB"
        ));
        for other in [
            "3,7,4,-;infiniband mlx5_0: too old",
            "11,7,5,-;infiniband mlx5_0: written by a program",
            "6,7,5,-;infiniband mlx5_0: only informs",
            "3,7,5,-;e1000e 0000:09:00.0: not a device of ours",
            "4,7,5,-;nvme nvme0: I/O tag 1 timeout",
            "5,7,5,-;nfs: server filer not responding, still trying",
            "3,7,99999999999999999999,-;mlx5_0: never",
            ";",
        ] {
            assert!(!kept(other), "{other}");
        }
    }

    #[test]
    fn a_dumped_completion_gets_the_device_of_the_line_before_it() {
        let mut sorter = Sorter::<OneCard>::default();
        let row = "4,9,5,-;cqe_dump: 00000030: 00 00 00 00 00 00 88 13 08 00 01 2a 00 07 00 d2";
        assert_eq!(sorter.line(row, 0), None);
        sorter
            .line(
                "4,8,5,-;infiniband mlx5_0: dump_cqe:277:(pid 0): WC error: 10",
                0,
            )
            .unwrap();
        let line = sorter.line(row, 0).unwrap();
        assert_eq!(
            (line.device.as_deref(), line.qpn, line.work.unwrap().0),
            (Some("mlx5_0"), Some(0x12a), 7)
        );
    }
}
