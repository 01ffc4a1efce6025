"""Only mypy reads this. It reports an ignore that is not needed, so each of those proves that a mistake is caught."""

from jobd import App, AsyncContext, Context

app = App()


@app.job(queue="ocr")
async def ocr(ctx: AsyncContext, page: int) -> str:
    return await ctx.step("read", lambda: str(page))


@app.job(queue="imports")
def import_pdf(ctx: Context, pages: int) -> list[str]:
    ocr.enqueue("one")  # type: ignore[arg-type]
    ocr.enqueue(1, dealy=1)  # type: ignore[call-arg]
    return ctx.children("ocr", [ocr.job(p, priority=1) for p in range(pages)])
