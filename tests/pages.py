"""The Python blocks of the README and the manual, and what follows each."""

import contextlib
import io
import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]

_BLOCK = re.compile(
    r"""
    (?P<skipped>^[ ]*<!--[ ]not[ ]run:.*-->\s*?\n)?
    ^(?P<indent>[ ]*)```python[ ]*\n(?P<code>(?s:.*?))^(?P=indent)```[ ]*$
    (\s*^<!--[ ]output[ ]-->\s*^```text\n(?P<output>(?s:.*?))^```$)?
    (\s*^!\[[^\]]*\]\((?P<image>[^)]+\.png)\))?
    """,
    re.MULTILINE | re.VERBOSE,
)


class Block(NamedTuple):
    page: Path
    line: int
    code: str
    output: str | None  # what the page says that it prints
    image: Path | None  # where the page keeps its figure

    def run(self, namespace):
        """Run the code, and return what it printed. Tracebacks give the page's own lines."""
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile("\n" * (self.line - 1) + self.code, str(self.page), "exec"), namespace)
        return printed.getvalue()


def blocks(page):
    """The blocks of a page that are meant to run."""
    text = page.read_text(encoding="utf-8")
    return [
        Block(
            page,
            1 + text.count("\n", 0, found.start("code")),
            re.sub(f"(?m)^{found['indent']}", "", found["code"]),
            found["output"],
            found["image"] and page.parent / found["image"],
        )
        for found in _BLOCK.finditer(text)
        if not found["skipped"]
    ]


def pages():
    """Every page that has something to run."""
    manual = (page for page in sorted(ROOT.glob("docs/**/*.md")) if "_build" not in page.parts)
    return [page for page in (ROOT / "README.md", *manual) if blocks(page)]
