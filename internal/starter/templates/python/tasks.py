from __future__ import annotations

from jobd import App, Context

# To enqueue from code as well, pass redis=client, or url= and token=.
app = App()


@app.job(queue="default")
def greet(ctx: Context, payload: dict[str, str]) -> str:
    """A plain job. An exception would make jobd retry it."""
    return f"Hello, {payload['name']}!"


@app.job(queue="default")
def welcome(ctx: Context, payload: dict[str, list[str]]) -> str:
    """A workflow. After each wait it runs again from the top, and the calls that have finished return what was stored."""

    def invite() -> list[dict[str, str]]:
        ctx.log(f"inviting {len(payload['names'])} guests")
        return [{"name": name} for name in payload["names"]]

    guests = ctx.step("invite", invite)
    greetings = ctx.children("greet", [greet.job(guest) for guest in guests])
    ctx.sleep("pause", "1s")
    return " ".join(greetings)
