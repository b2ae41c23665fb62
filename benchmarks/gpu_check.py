"""Runs all that needs an NVIDIA GPU, and writes one report that is fit to post.

It needs no network, ROS or TensorRT, and names what it skips. A `gpu-kit.tar.xz` beside the README
is unpacked and used.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from argparse import ArgumentParser
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
KIT = ROOT / "gpu-kit.tar.xz"
SPINO = "-m", "spino_ros"
RUNS = "cv2", "scipy", "pydantic", "typer", "mcap", "rosbags", "pycocotools"
EXPORTS = *RUNS, "torch", "transformers", "onnx", "onnx_ir"
LEARNS = *EXPORTS, "lightning_fabric", "sklearn", "jinja2"
SHORT = """
frames: 12
generator: {steps: 120, views: 80, tokens: 3000}
student: {steps: 300, views: 200}
"""
FOOTAGE = "import sys; from benchmarks.gpu_kit import write_footage; write_footage(sys.argv[1])"


class Step(NamedTuple):
    title: str
    share: float
    """Of the time that is left when it starts."""
    needs: tuple[str, ...]
    commands: list[tuple[object, ...]]
    """The arguments for Python."""
    needs_gpu: bool = False


def steps(model: str, work: Path) -> list[Step]:
    footage, labels, learned = (work / name for name in ("footage", "labels", "learned"))
    tests = ROOT / "test/test_gpu.py", f"--basetemp={work / 'tests'}", "-pno:cacheprovider"
    learning = [
        (*SPINO, "segment", model, *(footage / f"{n}.jpg" for n in range(0, 34, 6)), "-o", labels),
        (*SPINO, "learn", labels, footage, "--config", work / "short.yaml", "-o", learned),
        (*SPINO, "evaluate", learned, labels),
    ]
    return [
        Step(
            "GPU tests",
            0.45,
            (*LEARNS, "xdist", "hypothesis"),
            [("-m", "pytest", "-q", *tests)],
            True,
        ),
        Step("Doctor", 0.15, RUNS, [(*SPINO, "doctor", model)]),
        Step(
            "A short learn, from six model-labelled frames",
            0.6,
            LEARNS if footage.exists() else (*LEARNS, "av", "skvideo"),
            learning if footage.exists() else [("-c", FOOTAGE, footage), *learning],
        ),
        Step("Benchmark", 0.7, RUNS, [(*SPINO, "benchmark", model, "--frames", 30)]),
        Step("Against EoMT-S", 1, EXPORTS, [(ROOT / "benchmarks/gpu.py",)], True),
    ]


def unpack(work: Path) -> None:
    """Installs, into `work` alone, those of the kit's packages that this machine lacks."""
    shutil.unpack_archive(KIT, work)
    present = {str(found.name).lower().replace("-", "_") for found in distributions()}
    if wheels := [w for w in work.glob("wheels/*") if w.name.split("-")[0].lower() not in present]:
        pip = sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps"
        subprocess.run([*pip, "--no-compile", "--target", work / "site", *wheels], check=True)
    os.environ.update(HF_HUB_CACHE=f"{work}/hub", HF_HUB_OFFLINE="1")
    os.environ.update(SPINO_FOOTAGE=f"{work}/footage")


def run(step: Step, seconds: float, gpu: str | None) -> tuple[str, str]:
    """The outcome, and all that was printed."""
    if step.needs_gpu and not gpu:
        return "skipped: no NVIDIA GPU", ""
    if missing := [name for name in step.needs if not find_spec(name)]:
        return f"skipped: {', '.join(missing)} not installed", ""
    deadline, printed = time.monotonic() + seconds, ""
    for command in step.commands:
        options = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "cwd": ROOT,
            "text": True,
        }
        words = [sys.executable, "-u", *map(str, command)]
        with subprocess.Popen(words, start_new_session=True, **options) as child:
            try:
                printed += child.communicate(timeout=deadline - time.monotonic())[0]
            except (subprocess.TimeoutExpired, KeyboardInterrupt):
                os.killpg(child.pid, signal.SIGKILL)
                return "FAILED: out of time", printed + child.communicate()[0]
        if child.returncode:
            return "found faults" if step.title == "Doctor" else "FAILED", printed
    return "passed", printed


def check(model: str, report: Path, minutes: float, work: Path) -> bool:
    deadline = time.monotonic() + 60 * minutes
    if KIT.exists():
        unpack(work)
    sys.path[:0] = paths = [str(ROOT), str(work / "site")]
    paths += filter(None, [os.environ.get("PYTHONPATH")])
    # The tests leave their export of `street` in this cache. Downloads stay where they are.
    os.environ.setdefault("HF_HOME", f"{os.environ.get('XDG_CACHE_HOME', '~/.cache')}/huggingface")
    os.environ.update(PYTHONPATH=":".join(paths), XDG_CACHE_HOME=f"{work}/tests/cache")
    (work / "short.yaml").write_text(SHORT)
    from spino_ros.system.hardware import gpu_name

    table = (
        f"# spino_ros on {gpu_name() or 'no GPU'}\n\n| Step | Outcome | Seconds |\n|---|---|---|\n"
    )
    details = ""
    for step in steps(model, work):
        start = time.monotonic()
        outcome, printed = run(step, step.share * (deadline - start), gpu_name())
        table += (row := f"| {step.title} | {outcome} | {time.monotonic() - start:.0f} |\n")
        details += f"\n## {step.title}\n\n```\n{printed[-20_000:].strip()}\n```\n" * bool(printed)
        for folder, name in ((work, "WORK"), (ROOT, "."), (Path.home(), "~")):
            details = details.replace(f"{folder}/", f"{name}/")
        report.write_text(table + details)
        print(row, end="", flush=True)
    return "FAILED" not in table


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", nargs="?", default="street", help="An exported one needs no torch."
    )
    parser.add_argument("-o", "--output", type=Path, default=Path("gpu-report.md"))
    parser.add_argument("--minutes", type=float, default=9.5, help="A Jetson needs more.")
    given = parser.parse_args()
    model = str(Path(given.model).resolve()) if Path(given.model).exists() else given.model
    with TemporaryDirectory() as scratch:
        passed = check(model, given.output, given.minutes, Path(scratch))
    print(f"The report is {given.output}.")
    sys.exit(not passed)
