"""Results as a person reads them."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

COLUMNS = "PQ", "SQ", "RQ", "mIoU", "Acc"


def print_scores(scores: dict[str, Any]) -> None:
    table = Table("", *(Column(name, justify="right") for name in COLUMNS), box=box.SIMPLE)
    totals = {"things": scores["things"], "stuff": scores["stuff"], "all": scores}
    for rows in (scores["classes"], totals):
        for name, row in rows.items():
            table.add_row(
                Text(name), *("-" if row[c] is None else f"{row[c]:.1f}" for c in COLUMNS)
            )
        table.add_section()
    Console().print(table)
