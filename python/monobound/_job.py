"""The threads that a call may use, and its progress bar."""

import os
import sys
import time
from numbers import Integral
from typing import Any, Self

# Seconds of work before a bar appears.
PATIENCE = 1.0


class Job:
    """A context for one call into Rust, which reads `threads` and calls `show` while it works."""

    def __init__(self, activity: str, n_jobs: int | None, verbose: bool | None) -> None:
        if n_jobs is None or n_jobs == -1:
            self.threads = 0
        elif not isinstance(n_jobs, int | Integral) or n_jobs == 0:
            raise ValueError(f"n_jobs must be a whole number other than 0, or None for every core; got {n_jobs!r}")
        else:
            self.threads = n_jobs if n_jobs > 0 else max(1, (os.cpu_count() or 1) + 1 + n_jobs)
        self._activity = activity
        self._verbose = verbose
        self._start = time.monotonic()
        self._bar: Any = None

    def show(self, share: float) -> None:
        if self._bar is None:
            if not self._is_due():
                return
            from tqdm import tqdm

            layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
            self._bar = tqdm(desc=self._activity, total=1.0, leave=False, bar_format=layout, miniters=0)
        self._bar.update(min(share, 1.0) - self._bar.n)

    def _is_due(self) -> bool:
        if self._verbose is not None:
            return bool(self._verbose)
        is_watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        return is_watched and time.monotonic() - self._start > PATIENCE

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
