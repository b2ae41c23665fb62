"""The commands. Each imports what it needs as it runs, so that `--help` is quick."""

import json
import re
from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

app = Typer(
    help="Real-time panoptic segmentation for ROS 2, from ten labelled frames.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

MODEL_HELP = "A model folder, or the name of a bundled model."
SOURCE_HELP = "A video, an image or a folder of images."

ModelName = Annotated[str, Argument(metavar="MODEL", help=MODEL_HELP)]
Labels = Annotated[Path, Argument(help="A COCO panoptic folder with true labels.")]
Sources = Annotated[list[Path], Argument(metavar="SOURCE...", help=SOURCE_HELP)]
Output = Annotated[Path, Option("--output", "-o", help="A new folder, or one to resume.")]
Backend = Annotated[str, Option(help="auto, tensorrt, onnxruntime, openvino or torch.")]
Config = Annotated[Path | None, Option(help="A YAML file of settings that replace the defaults.")]
Seed = Annotated[int | None, Option(min=0, help="Seeds the weights and the augmentation.")]


class Format(str, Enum):
    onnx = "onnx"
    tensorrt = "tensorrt"


class Route(str, Enum):
    onnx = "onnx"
    torch = "torch"


@app.command()
def demo(
    source: Annotated[Path | None, Argument(help=f"{SOURCE_HELP} [default: a street]")] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="A new video. [default: demo.mp4, numbered]")
    ] = None,
    model: Annotated[str, Option(help=MODEL_HELP)] = "street",
    backend: Backend = "auto",
) -> None:
    """Run the real node on SOURCE over ROS 2 topics, and save an overlay video."""
    from spino_ros.ros.demo import run_demo

    print(run_demo(source, output, model, backend))


@app.command()
def learn(
    labels: Labels,
    sources: Sources,
    output: Output,
    frames: Annotated[int | None, Option(min=1, help="The most frames to pseudo-label.")] = None,
    config: Config = None,
    seed: Seed = None,
) -> None:
    """Learn a model from a few labels and a recording: fit, segment and train."""
    from spino_ros.learn import pipeline
    from spino_ros.learn.recipe import Recipe

    model = pipeline.learn(labels, sources, output, Recipe.load(config, frames=frames, seed=seed))
    print(f"The model is in {model.folder}.")
    print(f"Run it: ros2 launch spino_ros perception.launch.py model:={model.folder.resolve()}")


@app.command()
def fit(labels: Labels, output: Output, config: Config = None, seed: Seed = None) -> None:
    """Train the label generator."""
    from spino_ros.learn.fit import fit
    from spino_ros.learn.recipe import Recipe

    print(f"The generator is in {fit(labels, output, Recipe.load(config, seed=seed)).folder}.")


@app.command()
def segment(model: ModelName, sources: Sources, output: Output, backend: Backend = "auto") -> None:
    """Write a dataset of predictions. With a generator, these are the pseudo-labels."""
    from spino_ros.jobs.segment import segment

    print(f"{len(segment(model, sources, output, backend))} frames are in {output}.")


@app.command()
def train(
    labels: Labels,
    pseudo: Annotated[Path, Argument(help="Pseudo-labels from `spino segment`.")],
    output: Output,
    config: Config = None,
    seed: Seed = None,
) -> None:
    """Train the student, and export it."""
    from spino_ros.learn.recipe import Recipe
    from spino_ros.learn.train import train

    model = train(labels, pseudo, output, Recipe.load(config, seed=seed))
    print(f"The model is in {model.folder}.")


@app.command()
def evaluate(
    subject: Annotated[str, Argument(metavar="MODEL_OR_PREDICTIONS")],
    labels: Labels,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    backend: Backend = "auto",
) -> None:
    """Score a model or a dataset of predictions, in percent."""
    from spino_ros.cli.tables import print_scores
    from spino_ros.jobs.evaluate import evaluate

    scores = evaluate(subject, labels, backend)
    if as_json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores(scores)


@app.command()
def export(
    model: ModelName = "street",
    to: Annotated[Format, Option("--format", help="An engine suits this GPU alone.")] = Format.onnx,
    output: Annotated[Path | None, Option("--output", "-o", help="Export into a copy.")] = None,
    size: Annotated[str, Option(help="The camera that an engine is for.")] = "1280x720",
    route: Annotated[Route, Option(help="How TensorRT gets the network.")] = Route.onnx,
) -> None:
    """Add the deployable graph or engine to the model folder, or to a copy of it."""
    if not (sides := re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", size)):
        raise BadParameter("give width and height, as in 1280x720", param_hint="--size")
    if to is Format.onnx:
        from spino_ros.learn.export import export

        print(f"The exported model is in {export(model, output).folder}.")
    else:
        from spino_ros.learn.export_engine import export_engine

        frame = int(sides[2]), int(sides[1])
        print(f"The engine is {export_engine(model, frame, output, route is Route.torch)}.")
