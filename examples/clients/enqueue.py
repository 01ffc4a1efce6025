import json
import os
import sys

import redis

client = redis.Redis.from_url(os.environ.get("REDIS_URL", "redis://localhost:6379"))


def enqueue(queue: str, payload: object) -> None:
    client.lpush(f"queue:{queue}", json.dumps({"payload": payload}, allow_nan=False))


enqueue("emails", {"to": sys.argv[1]})
