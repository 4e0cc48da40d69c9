"""A progress bar in a notebook or on a terminal, and nothing elsewhere."""

from __future__ import annotations

import sys
import time
from typing import Any

SECONDS_BETWEEN = 0.2
WIDTH = 30


def _notebook_display() -> Any:
    """IPython's `display`, if this runs in a kernel."""
    ipython = sys.modules.get("IPython")
    is_kernel = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    return sys.modules["IPython.display"].display if is_kernel else None


class Progress:
    def __init__(self, is_wanted: bool) -> None:
        self.display: Any = _notebook_display() if is_wanted else None
        self.is_on_terminal = is_wanted and sys.stderr.isatty()
        self.handle: Any = None
        self.shown_at = 0.0

    def show(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() - self.shown_at < SECONDS_BETWEEN:
            return
        self.shown_at = time.monotonic()
        text = f"{stage}, {done:,} of {total:,}"
        if self.display:
            self._put(
                {
                    "text/html": f'<progress value="{done}" max="{total}"></progress> {text}',
                    "text/plain": text,
                }
            )
        elif self.is_on_terminal:
            bar = "=" * (WIDTH * done // max(total, done, 1))
            print(f"\r\033[K[{bar:{WIDTH}}] {text}", end="", file=sys.stderr, flush=True)

    def _put(self, bundle: dict[str, str]) -> None:
        if self.handle is None:
            self.handle = self.display(bundle, raw=True, display_id=True)
        else:
            self.handle.update(bundle, raw=True)

    def clear(self) -> None:
        if self.handle is not None:
            self._put({"text/html": "", "text/plain": ""})
        elif self.is_on_terminal and self.shown_at:
            print("\r\033[K", end="", file=sys.stderr, flush=True)
