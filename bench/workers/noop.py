"""No-op workers for the benchmark: `plain` has a plain function, and `asynchronous` a coroutine."""

from jobd import App, AsyncContext, Context

plain = App()
asynchronous = App()


@plain.job(queue="bench")
def rest(_ctx: Context, _payload: object) -> None:
    """Do nothing."""


@asynchronous.job(queue="bench")
async def rest_async(_ctx: AsyncContext, _payload: object) -> None:
    """Do nothing."""
