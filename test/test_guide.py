"""Every command of docs/guide.md, in order: twice round the loop from a bag to a running model."""

import re
import shlex
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
import yaml
from diagnostic_msgs.msg import DiagnosticStatus
from std_srvs.srv import Trigger

from spino_ros.cli.main import app
from spino_ros.core.frame import Sample
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.labelling.clicks.actions import Accept
from spino_ros.ros.tools import launching

from bag_kit import camera_info, image, write_bag
from click_kit import click_everything, define_classes
from kit import ROOT, scene
from ros_kit import Rig

GUIDE = (ROOT / "docs" / "guide.md").read_text()
COMMANDS = "".join(re.findall(r"```bash\n(.*?)```", GUIDE, re.DOTALL)).splitlines()
SCENES = [scene(seed) for seed in range(30)]
OK = DiagnosticStatus.OK


def label(labeller, *_):
    """What the user does on the page, which test_label_page.py drives in a browser."""
    if not labeller.state.classes:
        define_classes(labeller)
    for frame in map(labeller.frames.read, labeller.frames.paths):
        (truth,) = (s.panoptic for s in SCENES if np.array_equal(s.frame.rgb, frame.rgb))
        click_everything(labeller, Sample(frame, truth))
        labeller.do(Accept(frame=frame.name))


def launch(stack, folder, arguments):
    """What the launch file starts, but for RViz. Without a `source`, the bag is the camera."""
    given = {name: default for name, (default, _) in launching.ARGUMENTS.items()}
    given |= dict(argument.split(":=") for argument in arguments)
    assert set(given) == set(launching.ARGUMENTS)
    rig = Rig(folder).start(**launching.parameters(given), record_novelty=0)
    stack.callback(rig.close)
    remaps = [] if given["source"] else ["-r", f"source{given['image']}:={given['image']}"]
    player = subprocess.Popen(
        [
            *(sys.executable, ROOT / "scripts" / "source_player"),
            *launching.player_arguments(given | {"source": given["source"] or "drive"}),
            *("--ros-args", "-r", f"__ns:={rig.namespace}", *remaps),
        ]
    )
    stack.callback(player.wait)
    stack.callback(player.terminate)
    overlays = rig.listen("overlay")
    rig.until(lambda: len(overlays) > 15)
    assert {(o.header.frame_id, o.header.stamp.nanosec) for o in overlays} == {("optical", 7)}
    return rig


@pytest.mark.dds
def test_the_guide(ros, world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("spino_ros.labelling.clicks.web.server.serve", label)
    frames = [("/camera/image_raw", image(s.frame.rgb, i)) for i, s in enumerate(SCENES)]
    write_bag(tmp_path / "drive", [("/camera/camera_info", camera_info()), *frames])
    recipe = yaml.safe_load((world / "recipe.yaml").read_text())
    for stage in ("generator", "student"):
        recipe[stage] |= {"steps": 20, "views": 20}
    (tmp_path / "short.yaml").write_text(yaml.safe_dump(recipe | {"frames": 4}))

    with ExitStack() as running:
        for program, command, *arguments in map(shlex.split, COMMANDS):
            if program == "spino":
                short = [] if command == "import" else ["--config", "short.yaml"]
                app([command, *arguments, *short], standalone_mode=False)
            elif command == "launch":
                running.close()
                rig = launch(running, tmp_path, [*arguments[2:], "tokens:=0"])
            elif command == "service":
                assert rig.call(arguments[1].removeprefix("/spino/"), Trigger).success
                rig.until(lambda: "Saved frame 8" in rig.log)  # noqa: B023
                assert rig.set("record_novelty", 2).successful
            else:
                assert command == "param" and rig.set(*arguments[2:]).successful
                rig.until(lambda: rig.status("model", OK)["model"] == "my_model2")  # noqa: B023
        answers = rig.listen("semantic")
        rig.until(lambda: answers)
    assert (tmp_path / "round2/cvat.xml").exists()
    assert len(Dataset(tmp_path / "labels")) > len(Dataset(tmp_path / "round1")) == 10
