"""Teaching new classes: the clusters, the command, and a running node."""

import shutil
from dataclasses import replace
from itertools import count

import cv2
import numpy as np
import pytest
import torch

from spino_ros import Segmenter, SpinoError
from spino_ros.core.frame import Frame, Sample
from spino_ros.core.labels import Category, LabelSpace
from spino_ros.core.panoptic import Panoptic, Segment
from spino_ros.labelling.formats import labelme
from spino_ros.runtime.model import Model
from spino_ros.runtime.postprocessing.taught import merge_taught
from spino_ros.teaching.clusters import central_regions
from spino_ros.teaching.teach import teach

from kit import CONE, same_segments, save, showing, spino, write_dataset
from ros_kit import frame, pixels

SLIME = Category("slime", False, (0, 255, 0), 1)


def examples(folder, category, **options):
    samples = [showing(category, seed, **options) for seed in range(2)]
    return write_dataset(folder, samples, LabelSpace((category,)))


@pytest.fixture(scope="module")
def taught(toy, tmp_path_factory):
    """By the command, from a labelling tool's files."""
    folder = tmp_path_factory.mktemp("teach")
    for sample in (showing(CONE, 0), showing(CONE, 1, [(70, 60)])):
        picture = save(folder / "drawn" / f"{sample.frame.name}.png", sample.frame.rgb)
        picture.with_suffix(".json").write_text(labelme.prefill(sample, LabelSpace((CONE,))))
    further = save(folder / "further.png", showing(CONE, 5).frame.rgb)
    done = spino("teach", toy, folder / "drawn", further, "-o", folder / "taught")
    assert done.returncode == 0, done.stderr
    assert "Class 4 is cone (thing)" in done.stdout and Model.open(toy).card.licence in done.stdout
    return folder / "taught"


def test_teaching_keeps_the_graph_and_draws_what_it_finds(toy, taught):
    for name in ("model.onnx", "model.fp16.onnx", "weights.safetensors", "probe.npz"):
        assert (taught / name).read_bytes() == (toy / name).read_bytes()
    previews = {file.stem for file in (taught.parent / "taught.work/previews").glob("*.jpg")}
    assert previews == {"example0", "example1", "further"}


@pytest.mark.parametrize("backend", ["openvino", "onnxruntime:cpu"])
def test_each_backend_finds_what_torch_does(taught, backend):
    rgb = showing(CONE, 9).frame.rgb
    found = Segmenter.load(taught, backend, "fp32")(rgb)
    assert 4 in found.semantic()
    assert same_segments(found, Segmenter.load(taught, "torch:cpu")(rgb)) > 0.99


def with_cones(rgb, name, *tips):
    """Striped cones in a real frame."""
    ids = np.zeros(rgb.shape[:2], np.int32)
    for number, (x, y) in enumerate(tips, 1):
        cv2.fillConvexPoly(ids, np.array([(x, y), (x + 32, y + 100), (x - 32, y + 100)]), number)
    stripes = np.where(np.arange(len(rgb))[:, None, None] // 14 % 2, (250, 90, 20), 245)
    painted = np.where(ids[..., None], stripes, rgb).astype(np.uint8)
    segments = tuple(Segment(0, number) for number in range(1, len(tips) + 1))
    return Sample(Frame(painted, name), Panoptic(ids, segments, ids.shape))


def test_street_learns_a_thing_from_one_frame_and_keeps_its_other_answers(
    street, footage, tmp_path
):
    example = with_cones(footage[0], "example", (300, 150), (520, 120))
    drawn = write_dataset(tmp_path / "drawn", [example], LabelSpace((CONE,)))
    model = teach(street.folder, drawn, tmp_path / "model")
    assert model.card.licence == street.card.licence
    segmenter, unseen = (
        Segmenter.load(model.folder),
        with_cones(footage[-1], "", (90, 140), (430, 160)),
    )
    found, truth = segmenter(unseen.frame.rgb), unseen.panoptic.ids > 0
    cones = found.semantic() == segmenter.labels.index("cone")
    assert (cones & truth).sum() / (cones | truth).sum() > 0.55
    assert len(np.unique(found.instance()[cones])) == 2
    assert same_segments(segmenter(footage[2]), Segmenter(street)(footage[2])) > 0.999


def test_teaching_on_top_keeps_what_was_taught(taught, tmp_path):
    segmenter = Segmenter(teach(taught, examples(tmp_path / "slime", SLIME), tmp_path / "twice"))
    assert segmenter.labels.names[4:] == ["cone", "slime"]
    assert segmenter(showing(CONE, 9).frame.rgb).semantic()[40, 40] == 4
    slime = segmenter(showing(SLIME, 9).frame.rgb)
    assert (slime.semantic()[85, 120], slime.instance()[85, 120]) == (5, 0)


@pytest.mark.parametrize(
    ("category", "options", "cause"),
    [
        (replace(CONE, name="Ball"), {}, "knows 'Ball' already"),
        (CONE, {"places": []}, "masks are empty"),
        (CONE, {"radius": 3}, "too small to learn: add a frame that shows it 4 times as wide"),
    ],
)
def test_what_cannot_be_taught_is_refused_before_anything_is_written(
    toy, tmp_path, category, options, cause
):
    with pytest.raises(SpinoError, match=cause):
        teach(toy, examples(tmp_path / "drawn", category, **options), tmp_path / "model")
    assert not (tmp_path / "model").exists()


def merged(toy, confidence, **outputs):
    """The class and instance maps of a frame in which only a taught cone was found."""
    none = np.zeros_like(confidence)
    card = replace(Model.open(toy).card, taught=(replace(CONE, id=99),))
    outputs |= {"confidence": none, "taught": none, "taught_confidence": confidence}
    return merge_taught(none, none, outputs, card)[:2]


def test_things_that_touch_are_parted_and_a_faint_region_is_dropped(toy):
    confidence = np.maximum(
        255 * (showing(CONE, 0, [(40, 40), (72, 40)]).panoptic.ids > 0),
        150 * (showing(CONE, 0, [(120, 90)]).panoptic.ids > 0),
    )
    label, instance = merged(toy, confidence)
    assert label[[40, 40, 90], [40, 72, 120]].tolist() == [4, 4, 0]
    assert instance[[40, 40, 90], [40, 72, 120]].tolist() == [1, 2, 0]


def test_the_mask_heads_masks_replace_the_blob_that_they_lie_on(toy):
    masks = showing(CONE, 0, [(40, 40), (66, 40), (120, 90)]).panoptic.ids
    confidence = 255 * showing(CONE, 0, [(53, 42)], 26).panoptic.ids
    label, instance = merged(toy, confidence, taught_mask=masks)
    assert np.array_equal(label == 4, np.isin(masks, [1, 2]))
    assert len({0, instance[40, 30], instance[40, 75]}) == 3


@pytest.mark.parametrize(("width", "count"), [(32, 1), (64, 2)])
def test_a_small_things_blur_goes_and_its_neighbour_without_a_mask_stays(toy, width, count):
    masks, confidence = np.zeros((2, 120, 160), np.uint8)
    masks[46:66, 46:66], confidence[40:72, 40 : 40 + width] = 1, 255
    label, instance = merged(toy, confidence, taught_mask=masks)
    assert len(np.unique(instance[label == 4])) == count


def test_clusters_are_central_and_follow_the_pictures_edges():
    """Three bands, whose edges lie inside tokens."""
    bands = np.digitize(np.arange(320), [108, 212])
    rgb = np.tile(np.array([(200, 0, 0), (0, 200, 0), (0, 0, 200)], np.uint8)[bands], (160, 1, 1))
    torch.manual_seed(0)
    features = torch.eye(3)[bands[16::32]].expand(5, 10, 3) + 0.01 * torch.rand(5, 10, 3)
    regions = central_regions(rgb, features)
    assert np.mean(regions == 1) == pytest.approx(104 / 320, abs=0.02)
    assert set(regions[0, [0, -1]]) == {0, 2}


@pytest.mark.dds
def test_a_running_node_learns_the_class(toy_copy, taught, rig):
    rig.start(model=toy_copy, image="cam/image_raw")
    camera, semantic, panoptic = rig.camera(), rig.listen("semantic"), rig.listen("panoptic")
    rgb = showing(CONE, 9).frame.rgb
    assert 4 not in pixels(rig.ask(camera, frame(rgb, 1), semantic))
    shutil.copytree(taught, toy_copy, dirs_exist_ok=True)  # as after teaching into it anew
    assert rig.set("model", str(toy_copy)).successful
    stamps = count(10)
    rig.until(lambda: 4 in pixels(rig.ask(camera, frame(rgb, next(stamps)), semantic)))
    assert rig.set("mask_classes", "cone").successful
    classes, packed = map(pixels, rig.ask(camera, frame(rgb, 2), semantic, panoptic))
    assert classes[40, 40] == packed[40, 40] >> 16 == 4 and packed[40, 40] & 0xFFFF
