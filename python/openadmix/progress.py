"""Notes and progress on stderr: a live line on a terminal, and otherwise a plain line now and then."""

import sys
import threading
import time
from types import TracebackType
from typing import Self

FIRST_SECONDS = 2.0
LINE_SECONDS = 30.0


class Progress:
    """Work that ends within `FIRST_SECONDS` shows only its notes."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._text = "Working"
        self._done = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        if not self._quiet:
            self._watcher.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._done.set()
        if self._watcher.is_alive():
            self._watcher.join()

    def update(self, text: str) -> None:
        self._text = text

    def note(self, text: str) -> None:
        if not self._quiet:
            print(text, file=sys.stderr, flush=True)

    def _watch(self) -> None:
        started = time.monotonic()

        def line() -> str:
            return f"[{time.monotonic() - started:.0f} s] {self._text}"

        if self._done.wait(FIRST_SECONDS):
            return
        if not sys.stderr.isatty():
            self.note(line())
            while not self._done.wait(LINE_SECONDS):
                self.note(line())
            return
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status(Text(line())) as status:
            while not self._done.wait(0.2):
                status.update(Text(line()))
