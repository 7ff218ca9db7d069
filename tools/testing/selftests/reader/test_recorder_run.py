#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""`rdmascope run` names the cause when other people's programs fail, and is silent otherwise."""

import subprocess
import unittest

from lib import guest, ktap, recorder, why

LISTENING = "until ss -Hltn 'sport = :18515' | grep -q .; do sleep 0.1; done"
HAS_MODULE_BTF = guest.DEBIAN != "5.10"
WRITE_BW = "ib_write_bw -F -s 4096 -t 4"


def traffic(device=guest.DEVICE, address="192.0.2.1", depth=4):
    """A script that leaves $server and $client running."""
    packets = f"$(</sys/class/infiniband/{device}/ports/1/hw_counters/rcvd_pkts)"
    program = f"ib_write_bw -F -s 4096 -t {depth} -d {device} -D 600"
    return f"""{program} & server=$!; {LISTENING}
        enough=$(({packets} + 200)); {program} {address} & client=$!
        until [ {packets} -gt $enough ]; do sleep 0.1; done"""


# The guest's root is not ours to change, so sudo gets its bit and its rule in a mount namespace.
AS_USER_WITH_SUDO = (
    *("unshare", "--mount", "bash", "-ec"),
    """mount -t tmpfs -o mode=755 none /etc/sudoers.d
    mount -t tmpfs -o mode=755 none /mnt
    install -m 4755 /usr/bin/sudo /mnt
    echo 'nobody ALL=NOPASSWD: ALL
    Defaults !fqdn, !pam_acct_mgmt' >/etc/sudoers.d/nobody
    exec setpriv --reuid=nobody --regid=nogroup --groups=4242 \
        bash -c 'ulimit -l 64; umask 2; PATH+=:/own LD_LIBRARY_PATH=/own /mnt/sudo "$@"; exit' \
        bash "$@" """,
    "bash",
)


class RealPrograms(unittest.TestCase):
    def only(self, diagnosis, cause):
        self.assertEqual({it["cause"] for it in diagnosis["findings"]}, {cause}, diagnosis)
        unwatched = [it["unwatched"] for it in diagnosis["coverage"][0]["blind"]]
        self.assertEqual(unwatched, [] if HAS_MODULE_BTF else [["asynchronous events"]], diagnosis)
        return diagnosis["findings"][0]

    def test_perftest_under_sudo_has_its_callers_memlock_limit(self):
        program = "ib_write_bw -F -d rxe0"
        script = f"id -G; {program} & {LISTENING}; {program} 192.0.2.1"
        status, diagnosis = recorder.run(script, under=AS_USER_WITH_SUDO)
        finding = self.only(diagnosis, "memlock-exceeded")
        self.assertIn(
            "could not register 128.0KiB: its memlock limit is 64.0KiB", finding["summary"]
        )
        process = finding["subject"]["process"]
        self.assertEqual(
            (status, process["name"], process["uid"]), (1, "ib_write_bw", guest.NOBODY)
        )
        self.assertEqual(diagnosis["output"].split("\n")[0], f"{guest.NOBODY} 4242")

    def test_a_command_has_its_callers_environment_and_under_a_root_shell_roots(self):
        script = 'echo $(id -u) $(umask) "${PATH##*:}" $LD_LIBRARY_PATH'
        direct = recorder.run(script, under=AS_USER_WITH_SUDO)[1]["output"]
        self.assertEqual(direct, f"{guest.NOBODY} 0002 /own /own\n")
        shell = *AS_USER_WITH_SUDO, "bash", "-c", 'exec "$@"', "bash"
        self.assertEqual(recorder.run("id -u", under=shell)[1]["output"], "0\n")

    def test_a_gid_index_with_no_gid(self):
        program = f"{WRITE_BW} -d rxe0 -x 9"
        _, diagnosis = recorder.run(f"{program} & {LISTENING}; {program} 192.0.2.1")
        self.assertIn("no GID at index 9", self.only(diagnosis, "bad-gid-index")["summary"])

    def test_rping_with_no_listener(self):
        status, diagnosis = recorder.run("rping -c -a 192.0.2.1 -p 7999")
        finding = self.only(diagnosis, "rejected")
        self.assertIn("nothing listens on 192.0.2.1:7999", finding["summary"])
        self.assertNotEqual(status, 0)

    def test_a_peer_that_is_killed(self):
        # rxe retries for ever, so the client is ended once it has been reported.
        script = f"""exec 3>&1 &>/dev/null; {traffic()}; echo $server $client >&3
            kill -9 $server; read -t 90; kill $client; wait"""
        command = ["rdmascope", "run", "--", "bash", "-c", script]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as process:
            server, client = process.stdout.readline().split()
            self.assertEqual(process.stderr.readline(), "rdmascope: while the command runs:\n")
            process.stdin.close()
            report = process.stderr.read()
        root = (
            rf"\npeer-died: ib_write_bw \(pid {server}\) was killed by SIGKILL \S+ before its peer"
        )
        self.assertRegex(report, root + rf"(?s:.*)-> (?s:.*)\(pid {client}\)(?s:.*)\n1 finding;")

    @guest.only_if(HAS_MODULE_BTF)
    def test_a_cq_that_overruns(self):
        _, diagnosis = recorder.run("stall send-cq-overrun -- true")
        self.assertEqual(self.only(diagnosis, "cq-overrun")["subject"]["kind"], "cq")

    @guest.only_if(HAS_MODULE_BTF)
    def test_a_link_that_flaps(self):
        with guest.link("flap0", address="198.51.100.1/24"):
            # The link stays down until the one request in flight has failed.
            script = f"""{traffic("flap0", "198.51.100.1", depth=1)}
                ip link set flap0-net down; sleep 2; wait $client; ip link set flap0-net up
                sleep 0.5; kill $server; wait"""
            _, diagnosis = recorder.run(script)
        finding = self.only(diagnosis, "link-flapped")
        self.assertEqual(why.place(finding), ("flap0", "port", 1))
        self.assertIn("was back", finding["evidence"][0])

    def test_clean_programs_are_healthy_though_another_fails(self):
        script = f"""echo >/tmp/began; {WRITE_BW} -d rxe0 -n 200 & {LISTENING}
            {WRITE_BW} -d rxe0 -n 200 192.0.2.1; wait
            rping -s -C 20 -p 7998 &
            until rdma res show cm_id src-port 7998 | grep -q LISTEN; do sleep 0.1; done
            rping -c -C 20 -p 7998 -a 192.0.2.1; wait; cat /tmp/began"""
        stranger = "cat /tmp/began; refused_calls large_cq; echo >/tmp/began"
        guest.run("mkfifo", "/tmp/began")
        self.addCleanup(guest.run, "rm", "/tmp/began")
        with subprocess.Popen(["sh", "-c", stranger], stdout=subprocess.DEVNULL):
            status, diagnosis = recorder.run(script)
        verdict = "healthy" if HAS_MODULE_BTF else "incomplete"
        self.assertEqual((status, diagnosis["verdict"]), (0, verdict), diagnosis)
        self.assertGreater(diagnosis["examined_events"], 20)


if __name__ == "__main__":
    ktap.main()
