"""Scores that stay in a file, so that a benchmark resumes."""

import json
from pathlib import Path
from typing import Any

from spino_ros.evaluation.evaluate import evaluate


def stored_scores(file: Path, *arguments: Any) -> dict[str, Any]:
    """`arguments` are those of `evaluate`."""
    if not file.exists():
        file.write_text(json.dumps(evaluate(*arguments)))
    return json.loads(file.read_text())
