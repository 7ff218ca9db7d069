#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""The units under systemd, and the dashboard on a Prometheus that scrapes a node_exporter."""

import contextlib
import json
import re
import subprocess
import unittest
import urllib.parse
import urllib.request
from pathlib import Path

from lib import guest, ktap, why

UNITS = "rdmascope-record.service", "rdmascope-metrics.service", "rdmascope-metrics.timer"
SHARE = Path("/usr/local/share/rdmascope")
METRICS = Path("/var/lib/rdmascope-metrics/rdmascope.prom")
CONFIG = {
    "global": {"scrape_interval": "5s", "evaluation_interval": "5s"},
    "rule_files": [str(SHARE / "rdmascope-alerts.yml")],
    "scrape_configs": [{"job_name": "node", "static_configs": [{"targets": ["127.0.0.1:9100"]}]}],
}
NOBODY = "setpriv", "--reuid=nobody"


@contextlib.contextmanager
def started(unit):
    guest.run("systemctl", "start", unit)
    try:
        yield
    finally:
        guest.run("systemctl", "stop", unit)


@contextlib.contextmanager
def serving(*command):
    with subprocess.Popen([*NOBODY, *command, "--log.level=error"]) as process:
        try:
            yield
        finally:
            process.kill()


def query(expression):
    """The series that Prometheus has for it, which are none until it is up."""
    asked = urllib.parse.urlencode({"query": expression.replace("$instance", ".*")})
    with contextlib.suppress(OSError):
        with urllib.request.urlopen(f"http://127.0.0.1:9090/api/v1/query?{asked}") as answer:
            return json.load(answer)["data"]["result"]
    return []


def journal(unit):
    return guest.run("journalctl", "--unit", unit, "--output=cat")


class Units(unittest.TestCase):
    def test_systemd_accepts_them(self):
        command = ["systemd-analyze", "verify", *UNITS]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual((done.returncode, done.stdout + done.stderr), (0, ""))

    def test_the_recorder_explains_a_job_that_has_gone(self):
        with started(UNITS[0]):
            guest.wait_until(lambda: "/var/lib/rdmascope" in journal(UNITS[0]), "the recorder")
            job = [*NOBODY, "rping", "-c", "-a", "192.0.2.1", "-p", "7999"]
            self.assertNotEqual(subprocess.run(job, capture_output=True, check=False).returncode, 0)
            diagnosis = why.why("--since", "10m")
        self.assertEqual([it["cause"] for it in diagnosis["findings"]], ["rejected"])
        header = json.loads(min(Path("/var/lib/rdmascope").glob("main-*")).open().readline())
        self.assertEqual(header["recording"]["unwatched"], [])
        self.assertEqual(guest.run("systemctl", "show", "-P", "Result", UNITS[0]), "success\n")

    def test_the_sandbox_hides_nothing_from_the_metrics(self):
        def series(text):
            return set(re.findall(r"^(\w.*) \S+$", text, re.M))

        with why.staged("wrong-qpn"):
            guest.run("systemctl", "start", UNITS[1])
            free = guest.run("rdmascope", "metrics", "--why")
        self.assertIn('rdmascope_findings{cause="wrong-qpn"} 1\n', METRICS.read_text())
        self.assertEqual(series(METRICS.read_text()), series(free))

    def test_each_query_of_the_dashboard_has_an_answer(self):
        dashboard = json.loads((SHARE / "rdmascope-dashboard.json").read_text())
        Path("/tmp/textfiles").mkdir()
        Path("/tmp/textfiles/rdmascope.prom").symlink_to(METRICS)
        Path("/tmp/prometheus.json").write_text(json.dumps(CONFIG))
        exporter = (
            "prometheus-node-exporter --web.listen-address=127.0.0.1:9100 "
            "--collector.disable-defaults --collector.textfile "
            "--collector.textfile.directory=/tmp/textfiles"
        )
        prometheus = (
            "prometheus --web.listen-address=127.0.0.1:9090 --config.file=/tmp/prometheus.json "
            "--storage.tsdb.path=/tmp/tsdb"
        )
        METRICS.unlink(missing_ok=True)
        with (
            why.staged("no-receive"),
            guest.holding(guest.DEVICE, ["prlimit", "--memlock=1048576", *NOBODY], mr=1),
            started(UNITS[2]),
            serving(*exporter.split()),
            serving(*prometheus.split()),
        ):
            alert = 'ALERTS{alertname="RdmaFindingLasts", cause="no-receive"}'
            guest.wait_until(lambda: query(alert), "the alert", 300)
            self.assertEqual([it["value"][1] for it in query("node_textfile_scrape_error")], ["0"])
            for panel in dashboard["panels"]:
                (target,) = panel["targets"]
                # A rate takes two runs of the timer.
                found = guest.wait_until(lambda it=target: query(it["expr"]), panel["title"], 180)
                labels = set(re.findall(r"{{(\w+)}}", target["legendFormat"]))
                self.assertLessEqual(labels, found[0]["metric"].keys(), panel["title"])
            hosts = dashboard["templating"]["list"][1]["query"]
            metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", hosts).groups()
            self.assertEqual([it["metric"][label] for it in query(metric)], ["127.0.0.1:9100"])


if __name__ == "__main__":
    ktap.main()
