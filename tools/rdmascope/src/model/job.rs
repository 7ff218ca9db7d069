// SPDX-License-Identifier: GPL-2.0

//! The name that people know a process by, where its cgroup's path has it.

use super::Process;

/// The digits of a container's id that its tools show.
const SHORT_ID: usize = 12;

fn is_id(text: &str, length: usize, also: &str) -> bool {
    let is_allowed = |it: char| it.is_ascii_hexdigit() || also.contains(it);
    text.len() == length && text.chars().all(is_allowed)
}

/// Since 26.05, Slurm names a job's cgroup so.
fn is_sluid(part: &str) -> bool {
    let is_digit = |it: u8| it.is_ascii_digit() || it.is_ascii_uppercase();
    part.strip_prefix('s')
        .is_some_and(|id| id.len() == 13 && id.bytes().all(is_digit))
}

pub fn is_slurm_job(cgroup: &str) -> bool {
    slurm(&Vec::from_iter(cgroup.split('/'))).is_some()
}

fn slurm(parts: &[&str]) -> Option<String> {
    let mut below = parts.iter().skip_while(|it| !it.contains("slurm"));
    let job = below.find_map(|&it| it.strip_prefix("job_").or(is_sluid(it).then_some(it)))?;
    Some(match below.next().and_then(|it| it.strip_prefix("step_")) {
        Some(step) => format!("slurm:{job}.{step}"),
        None => format!("slurm:{job}"),
    })
}

/// systemd's driver writes `kubepods-besteffort-podUID.slice`, with underscores in the UID.
/// containerd may add `:cri-containerd:ID`.
fn pod_uid(part: &str) -> Option<String> {
    let part = part.split(':').next()?;
    let (_, uid) = part.trim_end_matches(".slice").rsplit_once("pod")?;
    (is_id(uid, 36, "-_") || is_id(uid, 32, "")).then(|| uid.replace('_', "-"))
}

fn pod(part: &str) -> Option<String> {
    pod_uid(part).map(|uid| format!("pod:{uid}"))
}

/// As `ID`, or `docker-ID.scope` with any runtime's name.
fn container(part: &str) -> Option<String> {
    let id = part.trim_end_matches(".scope").rsplit('-').next()?;
    let name = id.get(..SHORT_ID).filter(|_| is_id(id, 64, ""));
    let name = name.or(part.strip_prefix("lxc.payload."))?;
    Some(format!("container:{name}"))
}

/// The manager of a user's session holds all sorts.
fn unit(part: &str) -> Option<String> {
    (part.ends_with(".service") && !part.starts_with("user@")).then(|| part.into())
}

/// The Slurm job and step, or else the pod, the container or the service, at `cgroup`.
fn job(cgroup: &str) -> Option<String> {
    let parts = Vec::from_iter(cgroup.split('/'));
    let innermost = |name: fn(&str) -> Option<String>| parts.iter().copied().rev().find_map(name);
    slurm(&parts).or_else(|| [pod, container, unit].into_iter().find_map(innermost))
}

impl Process {
    /// Its Slurm job and step, pod, container or service, in one word of untrusted text.
    pub fn job(&self) -> Option<String> {
        let named = self.pod.as_ref().map(|name| format!("pod:{name}"));
        named.or_else(|| job(self.cgroup.as_deref()?))
    }

    pub fn pod_uid(&self) -> Option<String> {
        self.cgroup.as_deref()?.rsplit('/').find_map(pod_uid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_managers_path_gives_its_name() {
        let (id, uid) = (
            "0123456789abcdef".repeat(4),
            "8f0c1d2e-3a4b-4c5d-8e6f-7a8b9c0d1e2f",
        );
        let (pod, slice) = (format!("pod:{uid}"), uid.replace('-', "_"));
        for (path, expected) in [
            ("/slurm/uid_1000/job_42/step_0/task_3", "slurm:42.0"),
            (
                "/system.slice/slurmstepd.scope/job_42/step_batch/user",
                "slurm:42.batch",
            ),
            ("/system.slice/slurmstepd.scope/job_42", "slurm:42"),
            (&format!("/kubepods/burstable/pod{uid}/{id}"), &pod),
            (
                &format!("/kubepods.slice/kubepods-pod{slice}.slice/crio-{id}.scope"),
                &pod,
            ),
            (&format!("/docker/{id}"), "container:0123456789ab"),
            (
                &format!("/system.slice/docker-{id}.scope/a.service"),
                "container:0123456789ab",
            ),
            (
                &format!("/user@0.service/libpod-{id}.scope/container"),
                "container:0123456789ab",
            ),
            (
                "/system.slice/slurmstepd.scope/s5K1KKYAYG5D00/step_0",
                "slurm:s5K1KKYAYG5D00.0",
            ),
            (
                &format!("/containerd.service/kubepods-pod{slice}.slice:cri-containerd:{id}"),
                &pod,
            ),
            ("/lxc.payload.web/init.scope", "container:web"),
            ("/system.slice/slurmd.service", "slurmd.service"),
            (
                "/user.slice/user@1000.service/app.slice/sync.service",
                "sync.service",
            ),
        ] {
            assert_eq!(job(path).as_deref(), Some(expected), "{path}");
        }
    }

    #[test]
    fn a_path_that_only_looks_like_one_gives_none() {
        let session = "/user.slice/user@1000.service/session-3.scope";
        for path in ["/", "/pod/db", "/job_42/step_0", "/docker/abc", session] {
            assert_eq!(job(path), None, "{path}");
        }
    }
}
