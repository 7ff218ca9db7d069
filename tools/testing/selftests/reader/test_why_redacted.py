#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""A redacted snapshot of real queues, or of a simulated card's, gives the same causes."""

import contextlib
import gzip
import ipaddress
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

from lib import cards, guest, ktap, sim, why


class Redacted(unittest.TestCase):
    def setUp(self):
        self.directory = self.enterContext(tempfile.TemporaryDirectory())

    def snapshot(self, name, *arguments, under=()):
        path = f"{self.directory}/{name}/"
        guest.run(*under, "rdmascope", "snapshot", path, "--interval", why.INTERVAL, *arguments)

    def redact(self, name):
        """The findings before and after, and the text of the files after."""
        private, public = f"{self.directory}/{name}", f"{self.directory}/{name}-public/"
        guest.run("rdmascope", "snapshot", "--redact", "--from", private, public)
        before, after = (why.why("--from", it)["findings"] for it in (private, public))
        self.assertTrue(before)
        self.assertEqual(list(map(why.chain, after)), list(map(why.chain, before)))
        files = Path(public).iterdir()
        return before, after, "".join(gzip.decompress(it.read_bytes()).decode() for it in files)

    def test_hosts_gather_in_one_directory_and_still_pair(self):
        with why.staged("wrong-psn", veth=True):
            for host in ("stall0", "stall1"):
                named = "unshare", "--uts", "sh", "-c", f'hostname {host} && exec "$@"', "sh"
                under = "ip", "netns", "exec", host, *named
                self.snapshot("job", "--device", f"rxe_{host}", under=under)
        files = sorted(it.name for it in Path(self.directory, "job").iterdir())
        self.assertEqual(files, ["stall0.json.gz", "stall1.json.gz"])
        _, (finding,), text = self.redact("job")
        self.assertEqual(why.chain(finding), ["wrong-psn", "no-answer"])
        self.assertNotIn("stall", text)

    def test_a_refused_key_and_its_address_are_stand_ins(self):
        with why.staged("bad-rkey"):
            self.snapshot("key")
        (before,), (after,), _ = self.redact("key")
        words = (" ".join(it["evidence"]).split() for it in (before, after))
        private, public = ({word for word in it if word.startswith("0x")} for it in words)
        self.assertEqual((len(public), private & public), (len(private), set()))
        self.assertGreater(len(private), 1)

    def test_a_cards_record_keeps_its_facts_and_loses_its_peers_address(self):
        lost = replace(cards.End(5, 6).sending(retries_left=4), dgid=cards.ELSEWHERE)
        with sim.loaded():
            guest.hide_btf()
            for driver in ("mlx5", "hns"):
                with cards.on_roce("card", driver, lost) as card, contextlib.ExitStack() as stack:
                    if driver == "mlx5":
                        stack.enter_context(cards.counting(card, local_ack_timeout_err=1))
                    self.snapshot(driver, "--device", "card")
                (file,) = Path(self.directory, driver).iterdir()
                peer = ipaddress.ip_address(cards.ELSEWHERE).packed.hex()
                self.assertIn(peer, gzip.decompress(file.read_bytes()).decode())
                self.assertNotIn(peer, self.redact(driver)[2])


if __name__ == "__main__":
    ktap.main()
