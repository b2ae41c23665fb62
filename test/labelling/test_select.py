"""Choosing frames, and pre-filling their labels."""

import csv
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from spino_ros import Segmenter, SpinoError
from spino_ros.core.frame import Frame, Sample
from spino_ros.core.labels import LabelSpace
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.images import write_image
from spino_ros.data.sampling import sample_sharpest
from spino_ros.labelling.importing.importer import import_labels, open_labels
from spino_ros.labelling.prefill import write_prefill
from spino_ros.labelling.selection.coverage import greedy_coreset
from spino_ros.labelling.selection.cpu_encoder import cpu_encoder
from spino_ros.labelling.selection.patch_encoder import PatchEncoder
from spino_ros.labelling.selection.select import select
from spino_ros.recipe import Recipe
from spino_ros.runtime.probe import synthetic_frame
from spino_ros.system import hardware

from bag_kit import image, write_bag
from kit import LABELS, save, scene, write_dataset


def frames_of(*kinds):
    """Frames whose patches are of these kinds, which are unlike each other."""
    return [np.eye(8)[list(patches)] for patches in kinds]


def test_frames_are_chosen_to_show_every_kind():
    frames = frames_of(*[[0, 0, 0, 1]] * 9, [0, 0, 0, 2], [3, 0, 0, 0], [0, 0, 0, 0])
    assert sorted(greedy_coreset(frames, 3)) == [0, 9, 10]
    assert greedy_coreset(frames, 1, known=frames_of([0, 1, 2])) == [10]
    needs = [np.ones(4) * (100 if number == 9 else 1) for number in range(12)]
    assert greedy_coreset(frames, 1, needs=needs) == [9]


def test_blurred_dark_blank_and_repeated_frames_are_passed_over(footage):
    spoilt = {
        "soft": cv2.GaussianBlur(footage[0][::-1], (0, 0), 3),
        "shaken": cv2.blur(footage[1][::-1], (21, 1)),
        "dark": footage[2] // 6,
        "blank": np.full_like(footage[0], 255),
        "again": footage[0],
    }
    frames = [Frame(rgb, str(name)) for name, rgb in [*enumerate(footage[:3]), *spoilt.items()]]
    assert sample_sharpest(frames, 8) == ["0", "1", "2"]
    assert sample_sharpest([replace(f, rgb=f.rgb // 6) for f in frames[:3]], 8) == ["0", "1", "2"]


def test_dinov2_finds_the_one_other_scene_and_then_what_the_labels_lack(tmp_path):
    for number in range(6):
        save(tmp_path / f"in/toy{number}.png", scene(number).frame.rgb)
    save(tmp_path / "in/street.png", synthetic_frame())
    recipe = Recipe(replace(Recipe().generator, tokens=200))
    assert "street" in select([tmp_path / "in"], tmp_path / "first", 2, recipe=recipe)
    assert len([*(tmp_path / "first/images").iterdir()]) == 2
    assert (tmp_path / "first/contact_sheet.jpg").exists()
    labels = [write_dataset(tmp_path / "labels", [scene(0), scene(1)])]
    chosen = select([tmp_path / "in"], tmp_path / "second", 9, labels=labels, recipe=recipe)
    assert chosen[0] == "street" and len(chosen) == 5
    with pytest.raises(SpinoError, match="other files"):
        select([tmp_path / "in"], tmp_path / "first")


@pytest.mark.parametrize(("bf16", "least"), [("0", 0.9999), ("1", 0.97)])
def test_the_patches_on_openvino_are_those_on_torch(bf16, least, world, monkeypatch):
    architecture = Recipe.load(world / "recipe.yaml").generator.architecture
    pixels = cv2.resize(synthetic_frame(), (16 * 12, 16 * 8))[None]
    expected = PatchEncoder(architecture)(torch.tensor(pixels)).numpy()
    monkeypatch.setenv(hardware.BF16_VARIABLE, bf16)
    assert (cpu_encoder(architecture)(pixels) * expected).sum(1).mean() > least


def test_select_says_where_each_frame_came_from_and_loads_torch_only_once(tmp_path, world):
    cameras = [("/left/image", "/right/image")[number % 2] for number in range(4)]
    write_bag(tmp_path / "bag", [(t, image(scene(n).frame.rgb)) for n, t in enumerate(cameras)])
    save(tmp_path / "=still.png", scene(9).frame.rgb)
    code = """if True:
        import sys
        from pathlib import Path
        from spino_ros.recipe import Recipe
        from spino_ros.data.sources import Source
        from spino_ros.labelling.selection.select import select
        from spino_ros.system import hardware
        hardware.gpu_name, here = lambda: None, Path(sys.argv[1])
        source = Source([here / "bag", here / "=still.png"], ["left/image", "right/image"])
        select(source, here / sys.argv[2], recipe=Recipe.load(Path(sys.argv[3])))
        assert sys.argv[2] == "first" or "torch" not in sys.modules"""
    for name in ("first", "out"):
        arguments = tmp_path, name, world / "recipe.yaml"
        subprocess.run([sys.executable, "-c", code, *arguments], check=True)
    rows = {row[0]: row[1:] for row in csv.reader((tmp_path / "out/frames.csv").open())}
    bag = str(tmp_path / "bag/bag.mcap")
    assert rows["bag-000003.png"] == [bag, "/right/image", "1", "0.300", "1300000000"]
    assert rows["'=still.png"] == [str(tmp_path / "=still.png"), "", "", "", ""]


def prefilled(folder, samples, labels):
    for sample in samples:
        write_image(folder / "images" / f"{sample.frame.name}.png", sample.frame.rgb)
    write_prefill(folder, {sample.frame.name: sample.panoptic for sample in samples}, labels)
    return folder


@pytest.fixture(scope="module")
def predicted(street, footage, tmp_path_factory):
    segmenter = Segmenter(street)
    samples = [Sample(Frame(rgb, f"f{i}"), segmenter(rgb)) for i, rgb in enumerate(footage)]
    return prefilled(tmp_path_factory.mktemp("round"), samples, segmenter.labels), samples


@pytest.mark.parametrize("file", ["images", "cvat.xml", "label_studio.json"])
def test_pre_filled_labels_come_back_once_accepted(predicted, street, file, tmp_path):
    folder, samples = predicted
    with pytest.raises(SpinoError, match=r"still the model's own: f0, f1.*--accept-prefill"):
        open_labels(folder / file)
    import_labels([folder / file], tmp_path, previews=False, accept_prefill=True)
    back = Dataset(tmp_path)
    for sample, again in zip(samples, back, strict=True):
        ids, overlaps = sample.panoptic.id_map(), []
        for number, segment in enumerate(sample.panoptic.segments, 1):
            if (one := ids == number).mean() > 0.002:
                twin = np.bincount(again.panoptic.ids[one]).argmax()
                other = again.panoptic.ids == twin
                overlaps.append((one & other).sum() / (one | other).sum())
                name = back.labels[again.panoptic.segments[twin - 1].label].name
                assert name == street.card.labels[segment.label].name
        assert np.mean(overlaps) > 0.9


@pytest.mark.parametrize(
    ("correct", "counts"),
    [
        (lambda shapes: shapes[::-1], False),
        (lambda shapes: shapes[1:], True),
        (lambda shapes: shapes[:-1], True),
        (lambda shapes: [shapes[0].replace("sky", "grass"), *shapes[1:]], True),
        (lambda shapes: [re.sub(r'group_id="\d+"', "", shape) for shape in shapes], False),
    ],
)
def test_deleting_or_renaming_a_shape_in_cvat_is_a_correction(tmp_path, correct, counts):
    text = (prefilled(tmp_path, [scene(0)], LABELS) / "cvat.xml").read_text()
    shapes = "".join(correct(re.findall("<mask.*/>", text))).replace("auto", "file")
    (export := tmp_path / "annotations.xml").write_text(re.sub("(?s)<mask.*/>", shapes, text))
    if counts:
        assert open_labels(export).names == ["frame0"]
    else:
        with pytest.raises(SpinoError, match="still the model's own"):
            open_labels(export)


def test_a_dataset_counts_and_not_the_pre_fills_beside_it(tmp_path, caplog):
    folder = prefilled(tmp_path / "round", [scene(0), scene(1)], LABELS)
    with (folder / "images/frame1.json").open("a") as saved_again:
        saved_again.write("\n")
    (folder / "images/frame0.json").write_text('{"shapes": [')
    as_things = LabelSpace(tuple(replace(c, is_thing=True) for c in LABELS.classes))
    truth = Dataset(write_dataset(folder, [scene(1)], as_things))
    for number, labels in enumerate([folder, Path(shutil.make_archive(folder, "zip", folder))]):
        import_labels([labels], out := tmp_path / str(number), previews=False, accept_prefill=True)
        assert Dataset(out).names == ["frame1"] and all(Dataset(out).labels.things)
        assert np.array_equal(Dataset(out).panoptic(0).ids > 0, truth.panoptic(0).ids > 0)
    assert "lie in a dataset: frame0.json, frame1.json" in caplog.text
    assert "model's own" not in caplog.text


def test_untouched_frames_are_left_out_wherever_the_round_is_copied(tmp_path, caplog):
    folder = prefilled(tmp_path / "round", [scene(0), scene(1)], LABELS)
    with (folder / "images/frame1.json").open("a") as saved_again:
        saved_again.write("\n")
    exported = (folder / "cvat.xml").read_text().replace("auto", "file")
    (task := tmp_path / "task").mkdir()
    (task / "annotations.xml").write_text("manual".join(exported.rsplit("file", 1)))
    shutil.copytree(
        folder / "images",
        task,
        ignore=lambda *_: ["frame0.json", "frame1.json"],
        dirs_exist_ok=True,
    )
    moved = shutil.copytree(
        folder / "images", tmp_path / "moved", ignore=shutil.ignore_patterns(".*")
    )
    for labels in (folder, moved, Path(shutil.make_archive(folder, "zip", folder)), task):
        caplog.clear()
        assert open_labels(labels).names == ["frame1"] and "own: frame0." in caplog.text


def test_only_the_tool_that_the_user_worked_in_counts(tmp_path):
    folder = prefilled(tmp_path, [scene(0), scene(1)], LABELS)
    shapes = json.loads((folder / "images/frame0.json").read_text())["shapes"]
    assert {shape["shape_type"] for shape in shapes} == {"polygon"}

    manual = '<polygon label="box" z_order="0" points="0,0;160,0;160,120;0,120"/></image>'
    exported = (
        (folder / "cvat.xml").read_text().replace("</image>", manual).replace("auto", "manual")
    )
    (folder / "annotations.xml").write_text(exported)
    assert open_labels(folder).labels.names == ["box"]
    (folder / "annotations.xml").unlink()

    tasks = json.loads((folder / "label_studio.json").read_text())
    tasks[0]["annotations"], tasks[1]["annotations"] = tasks[0]["predictions"], []
    (folder / "project-1.json").write_text(json.dumps(tasks))
    assert open_labels(folder).names == ["frame0"]


def test_json_min_of_a_pre_filled_project_is_refused(tmp_path):
    (task,) = json.loads(
        (prefilled(tmp_path, [scene(0)], LABELS) / "label_studio.json").read_text()
    )
    brushes = [result["value"] for result in task["predictions"][0]["result"]]
    row = task["data"] | {"id": 1, "annotation_id": 1, "brush": brushes}
    (tmp_path / "project.json").write_text(json.dumps([row]))
    with pytest.raises(SpinoError, match="export the project as JSON"):
        open_labels(tmp_path / "project.json")
