import asyncio
import json
import unittest
from datetime import datetime, timedelta, timezone

from jobd import App, Job


class Client:
    def __init__(self):
        self.calls = []

    def lpush(self, key, *entries):
        self.calls.append((key, [json.loads(entry) for entry in entries]))


class AsyncClient(Client):
    async def lpush(self, key, *entries):
        super().lpush(key, *entries)


class EnqueueTest(unittest.TestCase):
    def test_values_take_jobds_forms(self):
        client = Client()
        job = Job("q", [2**70, "\ud800"], id=7, delay=timedelta(minutes=1), run_at=datetime.fromtimestamp(5, timezone.utc))
        self.assertEqual(App(redis=client, prefix="p:").enqueue(job).id, "7")
        self.assertEqual(client.calls, [("p:queue:q", [{"payload": [2**70, "\ud800"], "id": 7, "delay": 60, "run_at": 5}])])

    def test_async_calls_batch_with_either_client(self):
        for client in Client(), AsyncClient():
            self.assertEqual(asyncio.run(App(redis=client).enqueue_many_async(Job("q", n) for n in range(1500))), 1500)
            self.assertEqual([len(entries) for _, entries in client.calls], [1000, 500])

    def test_mistakes_are_named(self):
        for text, mistake in {
            "enqueue_async": lambda: App(redis=AsyncClient()).enqueue(Job("q")),
            "cannot enqueue": lambda: App().enqueue(Job("q")),
            "no field 'dealy'": lambda: Job("q", dealy=1),
            "no zone": lambda: Job("q", run_at=datetime.now()),
            "not a queue's name": lambda: Job("../q"),
            "needs token": lambda: App(url="http://127.0.0.1"),
            "two arguments": lambda: App().job(queue="q")(lambda payload: None),
        }.items():
            with self.subTest(text), self.assertRaisesRegex(Exception, text):
                mistake()
