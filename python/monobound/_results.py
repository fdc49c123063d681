"""Results that are plain data, and that read well in a terminal or a notebook."""

import html
import json
from typing import Any

from monobound import _core
from monobound._spec import FilePath


class Findings(dict[str, Any]):
    """A command's JSON as a dict, which prints as that command's text."""

    def __init__(self, data: str, text: str) -> None:
        super().__init__(json.loads(data))
        self._text = text

    def __repr__(self) -> str:
        return self._text

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), (json.dumps(self), self._text)


class Verification(Findings):
    """Findings that are true when every row passed."""

    def __bool__(self) -> bool:
        return bool(self["passed"])


class Document:
    """A file's text, which a notebook displays.

    Attributes
    ----------
    text : str
        The HTML or SVG.
    """

    def __init__(self, text: str) -> None:
        self.text = text

    def save(self, path: FilePath) -> None:
        """Write the file, whole or not at all."""
        _core.write(path, self.text)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.text):,} characters: display it in a notebook, or save(path)>"


class Report(Document):
    """The HTML report."""

    def _repr_html_(self) -> str:
        # In a frame, so that its styles and the notebook's stay apart.
        return f'<iframe srcdoc="{html.escape(self.text)}" style="width: 100%; height: 80vh; border: 0"></iframe>'


class Plot(Document):
    """One of the report's plots, as SVG."""

    def _repr_svg_(self) -> str:
        return self.text
