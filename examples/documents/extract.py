"""Prints the paragraphs of an HTML document in inbox/. What it prints is the next stage's payload."""
import json
import sys
from html.parser import HTMLParser
from pathlib import Path


class Paragraphs(HTMLParser):
    text: str = ""
    inside: bool = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "p":
            self.inside, self.text = True, self.text + " "

    def handle_endtag(self, tag: str) -> None:
        if tag == "p":
            self.inside = False

    def handle_data(self, data: str) -> None:
        if self.inside:
            self.text += data


upload: dict[str, str] = json.load(sys.stdin.buffer)
page = Paragraphs()
page.feed(Path("inbox", upload["document"]).read_text(encoding="utf-8-sig"))
page.close()
json.dump({**upload, "text": " ".join(page.text.split())}, sys.stdout)
