"""Results that are plain data, and that read well in a terminal or a notebook."""

import json
from typing import Any


class Findings(dict[str, Any]):
    """A command's JSON as a dict, which prints as that command's text."""

    def __init__(self, data: str, text: str) -> None:
        super().__init__(json.loads(data))
        self._text = text

    def __repr__(self) -> str:
        return self._text

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), (json.dumps(self), self._text)
