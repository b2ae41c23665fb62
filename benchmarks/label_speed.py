"""How soon `spino label` answers in Chromium, on frames that it has not seen before.

    python benchmarks/label_speed.py DATASET

Each time is given by the clock, and as the server's processor time, which other work disturbs less.
"""

import argparse
import ctypes
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from huggingface_hub.constants import HF_HOME
from playwright.sync_api import Page, sync_playwright

from spino_ros.data.datasets.dataset import Dataset

CLICKS = 12  # of each kind
# Notes for each revision the seconds from the last click until the page first drew it.
WATCH = """() => {
  const canvas = document.getElementById("canvas");
  let start = 0;
  window.taken = {};
  canvas.addEventListener("pointerup", (event) => (start = event.timeStamp));
  new MutationObserver(() => {
    taken[canvas.dataset.revision] ??= (performance.now() - start) / 1000;
  }).observe(canvas, { attributeFilter: ["data-revision"] });
}"""


def processor_clock(process: subprocess.Popen) -> Callable[[], float]:
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock))
    return lambda: time.clock_gettime(clock.value)


def add_class(page: Page, name: str, key: str) -> None:
    page.get_by_label("New class").fill(name)
    page.keyboard.press(key)
    page.locator("#classes [aria-current=true]", has_text=name).wait_for()


def measure(page: Page, server: subprocess.Popen, started: float) -> None:
    used, places = processor_clock(server), np.random.default_rng(0)

    def click() -> tuple[float, float]:
        page.wait_for_selector("#waiting", state="hidden")
        box, before = page.locator("#canvas").bounding_box(), used()
        x, y = places.uniform((0.25, 0.35), (0.75, 0.65)) * (box["width"], box["height"])
        with page.expect_response("**/act") as answer:
            page.mouse.click(box["x"] + x, box["y"] + y)
        spent, revision = used() - before, answer.value.json()["view"]["revision"]
        return page.wait_for_function(f"() => taken[{revision}]", polling=50).json_value(), spent

    def report(what: str, clock: float, processor: float) -> None:
        print(f"{what}: {clock:.3f} s, with {processor:.3f} s of processor time", flush=True)

    def rest() -> None:
        """Until the server has read ahead."""
        before = -1.0
        while used() - before > 0.05:
            before = used()
            page.wait_for_timeout(1000)

    page.goto(server.stdout.readline().split()[-1])
    page.evaluate(WATCH)
    report("From the command to the page", time.perf_counter() - started, used())
    for kind, key in {"stuff": "Enter", "thing": "Shift+Enter"}.items():
        add_class(page, f"one {kind}", key)
        click()
        report(f"To the first click's answer, {kind}", time.perf_counter() - started, used())
        report("The next clicks, as frames are read", *np.median([click() for _ in range(3)], 0))
    rest()
    add_class(page, "other stuff", "Enter")
    for kind, keys in {"stuff": "13", "thing": "2"}.items():
        times = []
        for number in range(CLICKS):
            page.keyboard.press(keys[number % len(keys)])
            times.append(click())
        report(f"The median click, {kind}", *np.median(times, 0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--frames", type=int, default=10)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch, sync_playwright() as driver:
        (folder := Path(scratch, "frames")).mkdir()
        for sample, _ in zip(Dataset(given.dataset), range(given.frames), strict=False):
            shutil.copy(sample.frame.path, folder)
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(600_000)
        command = sys.executable, "-m", "spino_ros", "label", folder, "--no-browser"
        places = os.environ | {"XDG_CACHE_HOME": f"{scratch}/cache", "HF_HOME": HF_HOME}
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=places) as server:
            try:
                measure(page, server, started)
            finally:
                server.kill()
