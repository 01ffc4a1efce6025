"""The command that jobd starts as a worker: python3 -m jobd MODULE:APP."""

from __future__ import annotations

import argparse
import asyncio
import importlib
import sys

from ._app import App
from ._pipes import Pipes
from ._worker import Worker


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python3 -m jobd", description="Runs an app's functions for jobd, which starts this as a queue's `process`."
    )
    parser.add_argument("app", metavar="MODULE:APP", help="a module, and the name of its App, which is `app` by default")
    parser.add_argument("--concurrency", type=int, default=64, metavar="N", help="jobs at once in this process (default: 64)")
    arguments = parser.parse_args()
    if arguments.concurrency < 1:
        parser.error("--concurrency must be at least 1")
    module, _, name = arguments.app.partition(":")
    if module.endswith(".py") or not all(module.split(".")) or "/" in module:
        parser.error(f"{module!r} is not a module's name: for the file tasks.py, write tasks:app")

    pipes = Pipes()  # This comes first, because a module may print as it is imported.
    app = _load(module, name or "app")
    try:
        asyncio.run(Worker(app, pipes).serve(arguments.concurrency))
    except KeyboardInterrupt:
        sys.exit(130)


def _load(module: str, name: str) -> App:
    try:
        app = getattr(importlib.import_module(module), name, None)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        sys.exit(f"jobd: there is no module {module!r}: put it in the folder of jobd's config file, or on PYTHONPATH")
    if not isinstance(app, App):
        sys.exit(f"jobd: the module {module!r} has no jobd.App named {name!r}: write MODULE:APP")
    if not app.tasks:
        sys.exit(f"jobd: {module}:{name} has no functions: have {module!r} import the modules that use @{name}.job")
    return app


if __name__ == "__main__":
    main()
