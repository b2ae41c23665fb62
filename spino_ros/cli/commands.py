"""The commands. Each imports what it needs as it runs, so that `--help` is quick."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from spino_ros.cli.arguments import (
    MODEL_HELP,
    SOURCE_HELP,
    Backend,
    Classes,
    Config,
    Json,
    Labels,
    ModelName,
    Output,
    Preset,
    Seed,
    Sources,
    Tokens,
    Topic,
    size_of,
    source_of,
)
from spino_ros.cli.label import label
from spino_ros.core.errors import SpinoError

app = Typer(
    help="Real-time panoptic segmentation for ROS 2, from ten labelled frames.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.command()
def demo(
    source: Annotated[Path | None, Argument(help=f"{SOURCE_HELP} [default: a street]")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A new video. [default: demo.mp4, numbered]")
    ] = None,
    model: Annotated[str, Option(help=MODEL_HELP)] = "street",
    backend: Backend = "auto",
    topic: Topic = None,
    camera_height: Annotated[float | None, Option(help="Metres above the ground.")] = None,
    camera_pitch: Annotated[float | None, Option(help="Radians. Down is positive.")] = None,
    field_of_view: Annotated[float | None, Option(help="Degrees, from left to right.")] = None,
) -> None:
    """Run the real node on SOURCE over ROS 2 topics. Save the overlay and the view from above."""
    from spino_ros.ros.tools.demo import run_demo

    frames = source_of([source], topic) if source else None
    mount = {"height": camera_height, "pitch": camera_pitch, "field_of_view": field_of_view}
    print(run_demo(frames, output, model, backend, **mount))


@app.command()
def select(
    sources: Sources,
    output: Annotated[Path, Option("--output", "-o", help="A new folder.")],
    count: Annotated[int, Option("-k", min=1, max=200, help="The frames to choose.")] = 10,
    model: Annotated[
        str | None, Option(help="Choose what this model is unsure of, and pre-fill the labels.")
    ] = None,
    labels: Annotated[
        list[Path] | None,
        Option(help="The labels so far, to choose what they lack. May be repeated."),
    ] = None,
    topic: Topic = None,
    config: Config = None,
) -> None:
    """Choose the frames most worth labelling, ready for a labelling tool."""
    source = source_of(sources, topic)

    from spino_ros.labelling.selection.select import select
    from spino_ros.recipe import Recipe

    names = select(source, output, count, model, labels or (), Recipe.load(config))
    print(f"{len(names)} frames are in {output / 'images'}. See {output / 'contact_sheet.jpg'}.")
    print(f"Label them with: spino label {shlex.quote(str(output))}")


app.command()(label)


@app.command("import")
def import_(
    labels: Annotated[
        list[Path],
        Argument(metavar="LABELS...", help="Exports or datasets: folders, files or zips."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="A new folder, or the last import's.")],
    classes: Classes = None,
    images: Annotated[
        Path | None, Option(help="The pictures or the video, if the export lacks them.")
    ] = None,
    accept_prefill: Annotated[
        bool,
        Option("--accept-prefill", help="Take a model's pre-filled labels that are unchanged."),
    ] = False,
    empty: Annotated[
        Literal["auto", "keep", "skip"],
        Option(help="Keep frames without shapes, as showing none of the classes, or skip them."),
    ] = "auto",
) -> None:
    """Turn labelling tools' exports into one dataset, with previews."""
    from spino_ros.cli.tables import print_class_counts
    from spino_ros.data.datasets.background import describe_unlabelled, has_background
    from spino_ros.data.datasets.dataset import Dataset
    from spino_ros.labelling.importing.importer import import_labels

    counts = import_labels(
        labels, output, classes, images, accept_prefill=accept_prefill, empty=empty
    )
    print_class_counts(counts)
    print(describe_unlabelled(has_background(Dataset(output))))
    print(f"The dataset is in {output}. Check {output / 'previews'}.")
    if not classes:
        print(f"To change a class's kind, edit {output / 'classes.csv'} and run this again.")


@app.command()
def learn(
    labels: Labels,
    sources: Sources,
    output: Output,
    frames: Annotated[int | None, Option(min=1, help="The most frames to pseudo-label.")] = None,
    start: Annotated[
        str | None, Option("--from", help="An earlier model, for a short further round.")
    ] = None,
    config: Config = None,
    seed: Seed = None,
    topic: Topic = None,
    preset: Preset = "default",
) -> None:
    """Learn a model from a few labels and a recording: fit, segment and train."""
    from spino_ros.evaluation.report import REPORT
    from spino_ros.recipe import Recipe
    from spino_ros.runtime.model import work_folder
    from spino_ros.training.learn import learn

    recipe = Recipe.load(config, preset, frames=frames, seed=seed)
    model = learn(labels, source_of(sources, topic), output, recipe, start)
    print(f"The model is in {model.folder}.")
    print(f"Whether to trust it: {work_folder(output) / REPORT}")
    folder = shlex.quote(str(output.resolve()))
    print(f"Run it: ros2 launch spino_ros perception.launch.py model:={folder}")


@app.command()
def fit(
    labels: Labels,
    output: Output,
    config: Config = None,
    seed: Seed = None,
    preset: Preset = "default",
) -> None:
    """Train the label generator."""
    from spino_ros.recipe import Recipe
    from spino_ros.training.fit import fit
    from spino_ros.training.plan import Plan

    generator = fit(Plan(labels, Recipe.load(config, preset, seed=seed)), output)
    print(f"The generator is in {generator.folder}.")


@app.command()
def segment(
    model: ModelName,
    sources: Sources,
    output: Output,
    backend: Backend = "auto",
    topic: Topic = None,
    tokens: Tokens = None,
    overlays: Annotated[
        bool, Option("--overlays", help="Also draw each prediction over its frame.")
    ] = False,
) -> None:
    """Write a dataset of predictions. With a generator, these are the pseudo-labels."""
    from spino_ros.runtime.segment import segment
    from spino_ros.system.distributed import take_own_gpu

    take_own_gpu()
    source = source_of(sources, topic)
    dataset = segment(model, source, output, backend, tokens=tokens, overlays=overlays)
    print(f"{len(dataset)} frames are in {output}.")


@app.command()
def train(
    labels: Labels,
    output: Output,
    pseudo: Annotated[Path | None, Argument(help="Pseudo-labels from `spino segment`.")] = None,
    config: Config = None,
    seed: Seed = None,
    preset: Preset = "default",
) -> None:
    """Train the student, and export it."""
    from spino_ros.recipe import Recipe
    from spino_ros.training.plan import Plan
    from spino_ros.training.train import train

    model = train(Plan(labels, Recipe.load(config, preset, seed=seed)), pseudo, output)
    print(f"The model is in {model.folder}.")


@app.command()
def evaluate(
    subject: Annotated[str, Argument(metavar="MODEL_OR_PREDICTIONS")],
    labels: Labels,
    as_json: Json = False,
    backend: Backend = "auto",
    tokens: Tokens = None,
    precision: Annotated[str, Option(help="auto, fp16, bf16, fp32 or int8.")] = "auto",
    unlabelled: Annotated[
        Literal["auto", "void", "background"],
        Option(help="Whether a class is wrong on unlabelled pixels, as on a background."),
    ] = "auto",
    errors: Annotated[
        Path | None, Option(help="A new folder for a picture of each frame's errors.")
    ] = None,
) -> None:
    """Score a model or a dataset of predictions, in percent."""
    from spino_ros.cli.tables import print_scores
    from spino_ros.evaluation.evaluate import evaluate

    scores = evaluate(subject, labels, backend, tokens, precision, unlabelled, errors)
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores(scores)


@app.command()
def export(
    model: ModelName = "street",
    to: Annotated[
        Literal["onnx", "tensorrt"], Option("--format", help="An engine suits this GPU alone.")
    ] = "onnx",
    output: Annotated[Path | None, Option("--output", "-o", help="Export into a copy.")] = None,
    size: Annotated[str, Option(help="The camera that an engine is for.")] = "1280x720",
    route: Annotated[
        Literal["onnx", "torch"], Option(help="How TensorRT gets the network.")
    ] = "onnx",
    tokens: Tokens = None,
    calibrate: Annotated[
        list[Path] | None, Option(help="Frames of your camera, for INT8. May be repeated.")
    ] = None,
    topic: Topic = None,
    half: Annotated[bool, Option(hidden=True)] = True,
) -> None:
    """Add the deployable graph or engine to the model folder, or to a copy of it."""
    frame = size_of(size)
    if to == "onnx":
        if tokens or route == "torch":
            raise SpinoError(
                "A graph runs at any budget: --tokens and --route need --format tensorrt."
            )
        from spino_ros.export.calibration import calibration_frames
        from spino_ros.export.onnx_export import export

        frames = calibration_frames(source_of(calibrate, topic)) if calibrate else ()
        print(f"The exported model is in {export(model, output, frames, half).folder}.")
    elif calibrate:
        raise SpinoError("An engine is built in FP16: leave --calibrate or --format out.")
    else:
        from spino_ros.export.tensorrt_export import export_engine

        engine = export_engine(model, frame, output, route == "torch", tokens)
        print(f"The engine is {engine}.")


@app.command()
def teach(
    model: ModelName,
    examples: Annotated[Path, Argument(help="Labels in which only the new classes are drawn.")],
    output: Annotated[Path, Option("--output", "-o", help="A new folder.")],
    further: Annotated[
        list[Path] | None, Argument(metavar="[SOURCE]...", help="More frames to try it on.")
    ] = None,
    classes: Classes = None,
    topic: Topic = None,
) -> None:
    """Add the classes drawn on one to five frames, without retraining."""
    from spino_ros.runtime.model import work_folder
    from spino_ros.teaching.teach import PREVIEWS, teach

    card = teach(model, examples, output, source_of(further or [], topic), classes).card
    for index, category in enumerate(card.taught, len(card.labels)):
        print(f"Class {index} is {category.name} ({'thing' if category.is_thing else 'stuff'}).")
    print(f"Licence: {card.licence}")
    print(f"What it finds is drawn in {work_folder(output) / PREVIEWS}.")
    print(f"Swap it in: ros2 param set /spino model {shlex.quote(str(output.resolve()))}")


@app.command()
def benchmark(
    model: ModelName = "street",
    as_json: Json = False,
    size: Annotated[str, Option(help="The camera's width and height.")] = "1280x720",
    frames: Annotated[int, Option(min=1, max=100_000, help="The frames to time.")] = 100,
    backend: Annotated[str, Option(help="One backend. [default: all that run here]")] = "auto",
    tokens: Tokens = None,
) -> None:
    """Time a frame on this machine, by stage and backend."""
    from spino_ros.cli.tables import print_timings
    from spino_ros.diagnostics.benchmark import benchmark

    timings = benchmark(model, size_of(size), frames, backend, tokens)
    if as_json:
        print(json.dumps(timings, indent=2))
    else:
        print_timings(timings)


@app.command()
def doctor(model: ModelName = "street") -> None:
    """Say what is installed, what would run, and what to do about the rest."""
    from spino_ros.diagnostics.doctor import check_machine

    faults = 0
    for text, remedy in check_machine(model):
        print(f"FAULT {text}\n      {remedy}" if remedy else f"ok    {text}", flush=True)
        faults += bool(remedy)
    raise Exit(1 if faults else 0)
