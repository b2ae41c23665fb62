"""Results as a person reads them."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from spino_ros.data.datasets.background import describe_unlabelled
from spino_ros.labelling.importing.class_counts import ClassCounts

COLUMNS = "PQ", "SQ", "RQ", "mIoU", "Acc", "precision", "recall"
TOTALS = {"frames_per_second": "frames/s", "peak_memory_mb": "peak MB", "start_up_s": "start-up, s"}


def print_class_counts(counts: ClassCounts) -> None:
    columns = (Column(name, justify="right") for name in ("Frames", "Instances", "Pixels", "%"))
    table, total = (
        Table("Class", "Kind", *columns, box=box.SIMPLE),
        counts.pixels.sum() + counts.void,
    )
    for label, category in enumerate(counts.labels.classes):
        table.add_row(
            Text(category.name),
            "thing" if category.is_thing else "stuff",
            str(counts.frames[label]),
            str(counts.instances[label]) if category.is_thing else "-",
            *(f"{counts.pixels[label]:,}", f"{100 * counts.pixels[label] / total:.1f}"),
        )
    table.add_section()
    table.add_row("unlabelled", "", "", "", f"{counts.void:,}", f"{100 * counts.void / total:.1f}")
    Console().print(table)


def print_timings(timings: dict[str, Any]) -> None:
    machine, runs = timings["machine"], timings["runs"]
    print(
        f"{timings['model']} at {timings['size']}: {machine['hardware']}, {machine['cores']} cores"
    )
    names = (Column(f"{run['backend']}\n{run['precision']}", justify="right") for run in runs)
    table = Table(
        "\nms: median (99%)", *names, box=box.SIMPLE, pad_edge=False, collapse_padding=True
    )
    for stage in runs[0]["median_ms"]:
        table.add_row(
            stage, *(f"{r['median_ms'][stage]:.1f} ({r['p99_ms'][stage]:.1f})" for r in runs)
        )
    table.add_section()
    for key, title in TOTALS.items():
        table.add_row(title, *(str(run[key]) for run in runs))
    Console(width=20 * (len(runs) + 1)).print(table)
    for backend, fault in timings["unavailable"].items():
        print(f"{backend}: {fault}")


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
    print(describe_unlabelled(scores["unlabelled"] == "background"))
    if scores["confusions"]:
        print("\nMain confusions, and the IoU that each costs:")
    for pair in scores["confusions"]:
        truth, predicted = pair["truth"] or "background", pair["predicted"] or "nothing"
        print(f"{pair['share']:7.1f}  {truth} taken for {predicted}")
    if scores["worst_frames"]:
        print("\nWorst frames, and their percentage of wrong pixels:")
    for frame in scores["worst_frames"]:
        print(f"{frame['wrong']:7.1f}  {frame['name']}")
