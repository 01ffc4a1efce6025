"""Turns an upload into a pipeline. A trigger's job has only a payload, so the lock, key and stages are set here."""
import json
import os
import re
import subprocess
import sys

FAILED_FOR_GOOD = 65


def main() -> int:
    upload: dict[str, str] = json.load(sys.stdin.buffer)
    tenant, document = upload.get("tenant", ""), upload.get("document", "")
    if not tenant or not re.fullmatch(r"\w[\w. -]*", document):
        print("an upload needs a tenant, and a document that is a file name in inbox/", file=sys.stderr)
        return FAILED_FOR_GOOD
    return subprocess.call([
        "jobd", "enqueue", "extract", json.dumps({"tenant": tenant, "document": document}),
        f"--key={tenant}",
        f"--lock=document:{document}",
        # This job may run twice. Its ref stays the same, so the second pipeline is dropped.
        f"--unique={os.environ['JOBD_REF']}", "--unique-for=1d",
        "--then", json.dumps({"queue": "summarise", "then": {"queue": "notify"}}),
    ])


sys.exit(main())
