"""The JSON examples in docs/pieces.md, by kind."""

import json
import re
from pathlib import Path

_MARKDOWN = (Path(__file__).parents[2] / "docs" / "pieces.md").read_text()
_JSON_LINES = re.findall(r'^\{"kind".*$', _MARKDOWN, re.MULTILINE)
EXAMPLES = {piece["kind"]: piece for piece in map(json.loads, _JSON_LINES)}
