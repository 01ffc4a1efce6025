"""Plays jobd's part against a real worker process, whose app is in this file."""

import asyncio
import contextvars
import json
import os
import subprocess
import sys
import threading
import unittest

from jobd import App

app = App()
released = threading.Event()
tenant = contextvars.ContextVar("tenant", default=None)

app.job(queue="q", type="echo")(lambda ctx, payload: payload)
app.job(queue="q", type="block")(lambda ctx, _: released.wait())
app.job(queue="q", type="release")(lambda ctx, _: released.set())
app.job(queue="q", type="step")(lambda ctx, _: ctx.step("a", lambda: 1))
app.job(queue="q", type="exit")(lambda ctx, _: sys.exit(3))


@app.job(queue="q")
async def hang(ctx, _):
    print("started")
    await asyncio.Event().wait()


@app.job(queue="q")
async def swap(ctx, payload):
    before = tenant.get()
    tenant.set(payload)
    return before


class WorkerTest(unittest.TestCase):
    def setUp(self):
        command = [sys.executable, "-m", "jobd", "test_worker:app"]
        self.worker = subprocess.Popen(command, cwd=os.path.dirname(__file__), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        watchdog = threading.Timer(60, self.worker.kill)
        watchdog.start()
        for cleanup in watchdog.cancel, self.worker.stdout.close, self.worker.wait, self.worker.stdin.close:
            self.addCleanup(cleanup)
        self.assertEqual(self.hear(), {"ready": True, "protocol": 2, "concurrency": 64})

    def say(self, *lines):
        self.worker.stdin.write("".join((s if isinstance(s, str) else json.dumps(s)) + "\n" for s in lines).encode())
        self.worker.stdin.flush()

    def hear(self):
        return json.loads(self.worker.stdout.readline())

    def answers(self, count):
        return {line["seq"]: line for line in (self.hear() for _ in range(count))}

    def test_blocked_jobs_hold_up_no_other_and_finish_after_stdin_ends(self):
        self.say(job(1, "echo"), *(job(seq, "block") for seq in range(2, 40)), job(40, "echo"))
        self.assertEqual(set(self.answers(2)), {1, 40})
        self.say(job(41, "release"))
        self.worker.stdin.close()
        self.assertTrue(all(answer["ok"] for answer in self.answers(39).values()))
        self.assertEqual(self.worker.wait(), 0)

    def test_async_jobs_are_independent(self):
        self.say(job(1, "swap", payload="a"), job(2, "swap", payload="b"), job(3, "hang"))
        heard = self.answers(3)
        self.assertEqual([heard[1]["result"], heard[2]["result"], heard[3]["log"]], [None, None, "started"])
        self.say({"cancel": 3}, {"cancel": 1}, {"saved": 1})
        self.assertIn("CancelledError", self.hear()["error"])

    def test_a_step_that_is_never_confirmed_does_not_return(self):
        self.say(job(1, "step"))
        state = self.hear()["state"]
        self.worker.stdin.close()
        answer = self.hear()
        self.assertEqual((answer["ok"], answer["state"]), (False, state))

    def test_a_bad_job_fails_alone(self):
        deep = '{"seq":1,"payload":' + "[" * 30000 + "]" * 30000 + "}"
        self.say(deep, job(2, "echo", state={"page": 4}), job(3, "exit"), job(4, "echo", payload=2**70))
        heard = self.answers(4)
        self.assertTrue(heard[1]["permanent"] and heard[2]["permanent"])
        self.assertIn("SystemExit", heard[3]["error"])
        self.assertEqual(heard[4]["result"], 2**70)


def job(seq, type, **members):
    return {"seq": seq, "queue": "q", "type": type, **members}
