#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Random operations by several processes agree with a model after every step.

SEED and STEPS in the environment choose another sequence.
"""

import collections
import errno
import os
import random
from dataclasses import dataclass, field

from lib import guest, ktap, nldev, pd, pd_case
from lib.nldev import Attr

SEED = int(os.environ.get("SEED", 1))
STEPS = int(os.environ.get("STEPS", 300))
PROCESSES = 4
REPORTED = {"mr": nldev.MR, "qp": nldev.QP, "srq": nldev.SRQ}


@dataclass(eq=False)
class Hold:
    handle: pd.Handle
    pdn: int
    objects: list[pd.Object] = field(default_factory=list)


class Model(pd_case.Case):
    """The model is a list of holds, oldest first. A PD exists while a hold names it."""

    def setUp(self):
        super().setUp()
        self.random = random.Random(SEED)
        self.contexts = [self.context() for _ in range(PROCESSES)]
        self.holds = []
        self.descriptors = []

    def of_pd(self, pdn):
        return [hold for hold in self.holds if hold.pdn == pdn]

    def of_context(self, context):
        return [hold for hold in self.holds if hold.handle.context == context]

    def replace(self, context, process=None):
        self.holds = [hold for hold in self.holds if hold.handle.context != context]
        self.contexts[self.contexts.index(context)] = self.context(process)

    # A step acts on a context and one of its holds, and names its outcome.

    def step_alloc(self, context, hold):
        self.holds.append(Hold(context.alloc(), max(self.user_pds())))
        self.step_export(context, self.holds[-1])
        return "alloc"

    def step_export(self, context, hold):
        self.descriptors.append((self.export(hold.handle), hold.pdn))
        return "export"

    def step_import(self, context, hold):
        fd, pdn = self.random.choice(self.descriptors[-6:])
        holders = [hold.handle.context for hold in self.of_pd(pdn)]
        if holders and context not in holders:
            self.holds.append(Hold(context.import_(fd), pdn))
            return "import"
        with guest.fails_with(errno.EEXIST if holders else errno.ESTALE):
            context.import_(fd)
        return "import again" if holders else "import stale"

    def step_create(self, context, hold):
        hold.objects.append(hold.handle.create(self.random.choice(pd.KINDS)))
        return "create"

    def step_destroy(self, context, hold):
        if not hold.objects:
            return None
        hold.objects.pop(self.random.randrange(len(hold.objects))).destroy()
        return "destroy"

    def step_release(self, context, hold):
        if hold.objects:
            with guest.fails_with(errno.EBUSY):
                hold.handle.release()
            return "release busy"
        hold.handle.release()
        self.holds.remove(hold)
        return "release" if self.of_pd(hold.pdn) else "release last"

    def step_close(self, context, hold):
        # A mapped ring would keep the context's file open.
        for own in self.of_context(context):
            for made in own.objects:
                if made.kind in ("qp", "srq"):
                    made.destroy()
        context.close()
        self.replace(context, context.process)
        return "close"

    def step_kill(self, context, hold):
        context.process.kill()
        self.replace(context)
        return "kill"

    def step(self):
        context = self.random.choice(self.contexts)
        holds = self.of_context(context)
        weights = {self.step_alloc: 2, self.step_close: 1, self.step_kill: 1}
        if self.descriptors:
            weights[self.step_import] = 9
        if holds:
            weights[self.step_export] = 1
            weights[self.step_create] = 6
            weights[self.step_destroy] = 3
            weights[self.step_release] = 4
        (step,) = self.random.choices(list(weights), list(weights.values()))
        return step(context, self.random.choice(holds) if holds else None)

    def compare(self):
        reported = self.user_pds()
        self.assertEqual(set(reported), {hold.pdn for hold in self.holds})
        for pdn, entry in reported.items():
            holds = self.of_pd(pdn)
            self.assert_held_by(entry, [hold.handle for hold in holds])
            self.assertEqual(entry[Attr.USECNT], sum(len(hold.objects) for hold in holds))
        for name, kind in REPORTED.items():
            expected = [
                (hold.pdn, made.process.pid)
                for hold in self.holds
                for made in hold.objects
                if made.kind == name
            ]
            self.assertEqual(self.owners(kind), sorted(expected), name)

    def test_the_kernel_agrees_with_the_model(self):
        outcomes = collections.Counter()
        for number in range(STEPS):
            try:
                outcomes[self.step()] += 1
                self.compare()
            except (AssertionError, OSError) as error:
                error.add_note(f"at step {number} with SEED={SEED}")
                raise
        for context in list(self.contexts):
            self.step_kill(context, None)
            self.compare()
        self.assertEqual(self.user_pds(), {})
        del outcomes[None]
        self.assertEqual(len(outcomes), 12, f"some outcome never came up: {outcomes}")


class ModelInC(Model):
    rust = False


if __name__ == "__main__":
    ktap.main()
