#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""What an RDS program sees of data, notifications and errors, with our patches and without."""

import unittest

from lib import differential, guest, ktap, rds
from lib.differential import sees

OWNER, PEER = "203.0.113.1", "203.0.113.2"
SUCCESS = 0


class Programs(unittest.TestCase):
    def setUp(self):
        rds.use_small_rings()
        # Its deletion ends the connections, under which an unpatched transport cannot unload.
        self.enterContext(guest.link("rxe1", address=f"{OWNER}/24"))
        guest.run("ip", "address", "add", f"{PEER}/24", "dev", "rxe1-net")
        self.pinned = guest.pinned_pages()
        self.pair = self.enterContext(rds.Pair(OWNER, PEER))
        self.addCleanup(self.let_go_of_mrs)

    def let_go_of_mrs(self):
        """Unpatched, the link's deletion never ends if a message still holds an MR."""

        def is_acknowledged():
            self.pair.peer.send(b"x")
            self.pair.owner.send(b"x")
            return self.is_unpinned()

        guest.wait_until(is_acknowledged, "the MRs to be freed")

    def write(self, cookie, data, flags=0):
        """A write's status, and what the owner then has."""
        self.pair.start_write(cookie, data, flags | rds.NOTIFY_ME, b"x")
        status = self.pair.status()
        if status == SUCCESS:
            self.pair.owner.recv(1)
        return status, self.pair.memory[: len(data)]

    def send_cookie(self, cookie):
        control = [(rds.SOL_RDS, rds.CMSG_RDMA_DEST, cookie)]
        return guest.outcome(lambda: self.pair.owner.sendmsg([b"x"], control))

    @sees([(SUCCESS, b"one"), (SUCCESS, b"two"), 1, None, "EINVAL", "EINVAL"])
    def the_life_of_an_mr(self):
        cookie = self.pair.map()
        seen = [self.write(cookie, b"one"), self.write(cookie, b"two", rds.FENCE)]
        seen.append(self.send_cookie(cookie))
        seen += [guest.outcome(lambda: self.pair.free(cookie)) for _ in range(2)]
        return [*seen, self.send_cookie(cookie)]

    @sees(((SUCCESS, b"once"), "EINVAL"))
    def an_mr_that_is_used_once(self):
        cookie = self.pair.map(rds.USE_ONCE)
        return self.write(cookie, b"once"), guest.outcome(lambda: self.pair.free(cookie))

    @sees((True, bytes(4), b"after"))
    def a_write_to_an_invalidated_mr(self):
        """It fails and changes nothing, and the connection comes back."""
        cookie = self.pair.map()
        self.pair.free(cookie, rds.INVALIDATE)
        # The message that carried the cookie may have held the MR a moment longer.
        guest.wait_until(self.is_unpinned, "the invalidation")
        status, memory = self.write(cookie, b"late")
        self.pair.owner.send(b"after")
        return status != SUCCESS, memory, self.pair.peer.recv(9)

    def is_unpinned(self):
        self.pair.free(bytes(8))
        return guest.pinned_pages() == self.pinned

    @sees([b"%d" % n for n in range(20)])
    def messages_sent_while_the_link_is_gone(self):
        guest.run("rdma", "link", "delete", "rxe1")
        for n in range(20):
            self.pair.owner.send(b"%d" % n)
        guest.run("rdma", "link", "add", "rxe1", "type", "rxe", "netdev", "rxe1-net")
        return [self.pair.peer.recv(9) for _ in range(20)]


load_tests = differential.on_both_stacks(Programs)

if __name__ == "__main__":
    ktap.main()
