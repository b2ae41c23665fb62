"""`spino label`: opens the page, and says how to reach it and what was made."""

import os
import shlex
import socket
import webbrowser
from pathlib import Path
from threading import Thread
from typing import Annotated
from urllib.parse import urlsplit

from typer import Argument, Option

from spino_ros.cli.arguments import Config


def label(
    folder: Annotated[Path, Argument(metavar="DIR", help="`select`'s output, or any pictures.")],
    model: Annotated[str | None, Option(help="Start from this model's classes and answer.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page, if there is a screen.")] = True,
    config: Config = None,
) -> None:
    """Label frames by clicks, in a browser. DIR becomes a dataset of those that you accept."""
    from spino_ros.labelling.clicks.labeller import Labeller
    from spino_ros.labelling.clicks.web.server import serve
    from spino_ros.recipe import Recipe

    def announce(address: str, once: str) -> None:
        print(f"Label at {address}")
        if browser and ("DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ):
            Thread(target=webbrowser.open, args=[once], daemon=True).start()
        taken = urlsplit(address).port
        tunnel = f"ssh -N -L {taken}:127.0.0.1:{taken} {socket.gethostname()}"
        print(f"From another computer, first run there: {tunnel}")
        print("Every action is saved at once. Stop with Ctrl-C.", flush=True)

    labeller = Labeller(folder, model, Recipe.load(config))
    serve(labeller, port, announce)
    accepted, where = len(labeller.state.accepted), shlex.quote(str(folder))
    print(f"\n{accepted} of {len(labeller.frames.paths)} frames are accepted.")
    print(f"To go on: spino label {where}")
    if accepted:
        print(f"To learn from them: spino learn {where} SOURCE -o MODEL")
