"""Each labelling tool's files, and the masks that they stand for."""

import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_masks

from spino_ros import SpinoError
from spino_ros.core.labels import VOID
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.evaluation.evaluate import evaluate
from spino_ros.labelling.formats import brush, geometry
from spino_ros.labelling.importing.importer import import_labels, open_labels

from kit import save, scene, write_dataset
from label_kit import CUP, RGB, TABLE, box, coco, cvat, labelme, masks, put, runs


def test_brush_masks_that_are_called_crowds_stay_two_cars(tmp_path):
    cars = box(0, 9, 0, 9), box(0, 9, 9, 20)
    packed = coco_masks.encode(np.asfortranarray(cars[1], np.uint8))["counts"].decode()
    coco(tmp_path, (2, runs(cars[0]), 1), (2, {"size": [40, 60], "counts": packed}, 1))
    assert np.array_equal(masks(tmp_path)["car"], cars)
    assert not any(segment.crowd for segment in open_labels(tmp_path).panoptic(0).segments)
    coco(tmp_path, (2, runs(cars[0]), 1), (2, [CUP], 0))
    assert [s.crowd for s in open_labels(tmp_path).panoptic(0).segments] == [True, False]


@pytest.mark.parametrize("order", [1, -1])
def test_the_smaller_shape_lies_on_top_and_the_rest_is_void(tmp_path, order):
    found = masks(coco(tmp_path, *[(0, [CUP], 0), (1, [TABLE], 0)][::order]))
    assert np.array_equal(found["cup"], [box(10, 20, 20, 30)])
    assert np.array_equal(found["table"], [box(5, 35, 10, 50) & ~box(10, 20, 20, 30)])
    assert open_labels(tmp_path).panoptic(0).semantic()[0, 0] == VOID


def test_in_labelme_the_later_shape_wins_and_a_hidden_one_is_reported(tmp_path, caplog):
    assert list(masks(labelme(tmp_path, ("cup", CUP), ("table", TABLE)))) == ["table"]
    assert "fully hidden or empty: cup" in caplog.text


@pytest.mark.parametrize(("mask_fields", "winner"), [('source="auto"', 0), ('z_order="1"', 1)])
def test_in_cvat_a_layer_wins_and_then_a_manual_shape(tmp_path, mask_fields, winner):
    cvat(
        tmp_path,
        f'<mask label="cup" {mask_fields} rle="1, 2, 3" left="20" top="10" width="3" height="2"/>'
        '<polygon label="table" source="manual" z_order="0" points="10,5;50,5;50,35;10,35"/>',
    )
    assert np.array_equal(masks(tmp_path).get("cup", []), [box(10, 11, 21, 23)] * winner)


def test_cvat_groups_turned_boxes_and_tracks(tmp_path):
    part = '<box label="car" group_id="3" xtl="{}" ytl="10" xbr="{}" ybr="14" rotation="{}"/>'
    cvat(tmp_path / "a", part.format(0, 8, 0) + part.format(20, 28, 90))
    assert np.array_equal(masks(tmp_path / "a")["car"], [box(10, 14, 0, 8) | box(8, 16, 22, 26)])
    track = '<track label="car"><ellipse frame="4" cx="30" cy="20" rx="10" ry="5"/></track>'
    put(tmp_path / "b", "a.xml", f"<annotations>{track}</annotations>", "images/frame_000004.PNG")
    assert masks(tmp_path / "b")["car"][0].sum() == pytest.approx(np.pi * 50, rel=0.05)


def test_cvat_mask_folders(tmp_path):
    listed = "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncar:9,8,7::\nroad:1,2,3::\n"
    put(tmp_path, "labelmap.txt", listed, "JPEGImages/a.jpg")
    cars, road = [box(0, 9, 0, 9), box(0, 9, 9, 20)], box(30, 40, 0, 60)
    paint = np.tensordot([*cars, road], [[9, 8, 7], [9, 8, 7], [1, 2, 3]], (0, 0))
    save(tmp_path / "SegmentationClass/a.png", paint.astype(np.uint8))
    objects = np.tensordot([*cars, road], np.eye(3) * 128, (0, 0))
    save(tmp_path / "SegmentationObject/a.png", objects.astype(np.uint8))
    found = masks(tmp_path)
    assert np.array_equal(found["car"], cars) and np.array_equal(found["road"], [road])
    put(tmp_path, "labelmap.txt", listed + "ego:0,0,0::\n", None)
    with pytest.raises(SpinoError, match="background and ego have one colour"):
        masks(tmp_path)
    shutil.rmtree(tmp_path / "JPEGImages")
    with pytest.raises(SpinoError, match="not their pictures"):
        masks(tmp_path)


@pytest.mark.parametrize("counts", [[0, 2401], [0, 20], [-5, 2405], "0PP3", "0d0"])
def test_runs_must_cover_the_picture(tmp_path, counts):
    with pytest.raises(SpinoError, match=r"labels\.json cannot be read"):
        masks(coco(tmp_path, (0, {"size": [40, 60], "counts": counts}, 1)))


@given(arrays(bool, st.tuples(st.integers(1, 200), st.integers(1, 200))))
def test_runs_and_brushes_come_back(mask):
    assert np.array_equal(geometry.from_runs(geometry.to_runs(mask), mask.shape), mask)
    assert np.array_equal(brush.decode(brush.encode(mask), mask.shape), mask)


def test_a_brush_with_literal_values():
    """Two pixels: seven zeros in one run, and then one literal 255."""
    bits = f"{8:032b}00111" + "0010" * 4 + "1" + "00110" + "0" * 8 + "0" + "00000" + "1" * 8
    data = np.packbits([int(bit) for bit in bits]).tolist()
    assert brush.decode(data, (1, 2)).tolist() == [[False, True]]


@pytest.mark.parametrize("minimal", [False, True])
def test_label_studio_brushes_and_polygons_under_prefixed_names(tmp_path, minimal):
    size = {"original_width": 60, "original_height": 40}
    values = [
        {"format": "rle", "rle": brush.encode(box(30, 35, 3, 9)), "brushlabels": ["cup"]},
        {"points": [[50, 0], [100, 0], [100, 50], [50, 50]], "polygonlabels": ["table"]},
    ]
    link = {"image": "/data/upload/1/23082be9-my_frame_1.jpg"}
    answers = [
        {"result": [{**size, "value": value} for value in values]},
        {"result": [], "was_cancelled": True},
    ]
    task = {"data": link, "annotations": answers}
    if minimal:
        task = {**link, "annotation_id": 1, "tag": [value | size for value in values]}
    found = masks(put(tmp_path, "project.json", [task], "images/my frame (1).jpg"))
    assert np.array_equal([*found["cup"], *found["table"]], [box(30, 35, 3, 9), box(0, 20, 30, 60)])


def test_in_label_studio_a_new_shape_lies_over_an_edited_prefill(tmp_path):
    drawn = ("cup", box(0, 9, 0, 9), "prediction-changed"), ("table", box(0, 30, 5, 60), "manual")
    results = [
        {"origin": origin, "value": {"rle": brush.encode(mask), "brushlabels": [name]}}
        for name, mask, origin in drawn
    ]
    task = {"data": {"image": "a.png"}, "annotations": [{"result": results}]}
    assert np.array_equal(masks(put(tmp_path, "project.json", [task]))["cup"], [box(0, 9, 0, 5)])


@pytest.mark.parametrize(
    ("name", "result"),
    [
        ("roboflow", {"window": 347, "car": 8, "shop": 6}),
        (
            "labelme/instances",
            {"bottle": 1, "bus": 2, "car": 1, "chair": 1, "person": 6, "sofa": 1},
        ),
        ("labelme/embedded", 4),
        ("labelme/primitives", 8),
        ("labelme", "both label 2011_000003"),
        ("label_studio/polygons.json", "not their pictures"),
        ("label_studio/json_min.json", "not their pictures"),
        ("datumaro/coco_dataset/coco_instances", {"a": 1}),
        ("datumaro/coco_dataset/coco_roboflow/train", "not their pictures|a box but no mask"),
        ("datumaro/coco_dataset/coco_panoptic", "a.png is 5x5 but its picture is 10x5"),
        ("datumaro/coco_dataset/coco_panoptic/annotations/panoptic_val.json", {}),
        ("datumaro/cvat_dataset/for_images/export_project", {"label1": 6}),
        ("datumaro/cvat_dataset/for_images/export_task", {"label1": 1}),
        ("datumaro/cityscapes_dataset/train_dataset", {"person": 1, "truck": 2, "train": 1}),
    ],
)
def test_other_peoples_exports(shared, tmp_path, name, result):
    if isinstance(result, str):
        with pytest.raises(SpinoError, match=result):
            import_labels([shared / "labels" / name], tmp_path)
        return
    counts = import_labels([shared / "labels" / name], tmp_path, previews=False)
    things = {
        n: count for n, count in zip(counts.labels.names, counts.instances, strict=True) if count
    }
    assert (sum(things.values()) if isinstance(result, int) else things) == result


def test_labelme_and_its_own_coco_export_agree(shared):
    predictions = open_labels(shared / "labels/labelme/as_coco")
    assert evaluate(predictions.folder, shared / "labels/labelme/instances")["PQ"] > 97


@pytest.mark.parametrize(
    ("attributes", "count", "crowds"),
    [(False, 1, [True]), (True, 1, [False]), (False, 2, [False] * 2)],
)
def test_a_crowd_is_a_crowd_unless_cvat_wrote_it(tmp_path, attributes, count, crowds):
    coco(tmp_path, *((2, runs(box(0, 9, 20 * n, 20 * n + 9)), 1) for n in range(count)))
    if attributes:
        text = (tmp_path / "labels.json").read_text()
        put(tmp_path, "labels.json", text.replace('"iscrowd"', '"attributes": {}, "iscrowd"'))
    assert [segment.crowd for segment in open_labels(tmp_path)[0].panoptic.segments] == crowds


def test_two_frames_with_one_id_are_refused(tmp_path):
    document = json.loads((coco(tmp_path / "in", (0, [CUP], 0)) / "labels.json").read_text())
    document["images"].append(document["images"][0] | {"file_name": "b.png"})
    with pytest.raises(SpinoError, match="more than one image with the id 1"):
        open_labels(put(tmp_path / "in", "labels.json", document, "b.png"))
    index = write_dataset(tmp_path / "ours", [scene(0), scene(1)]) / "panoptic.json"
    index.write_text(index.read_text().replace('id": 2, "file_name', 'id": 1, "file_name'))
    with pytest.raises(SpinoError, match="more than one image with the id 1"):
        Dataset(index.parent)


@pytest.mark.parametrize("place", [".", "images"])
def test_renumbered_labelme_files_go_with_the_pictures_of_their_names(tmp_path, place):
    labelme(tmp_path, ("cup", CUP), name="0", imagePath=f"{place}/1.png")
    labelme(tmp_path, ("table", TABLE), name="1", imagePath=f"{place}/0.png")
    (tmp_path / place).mkdir(exist_ok=True)
    for name in ("0.png", "1.png"):
        (tmp_path / name).rename(tmp_path / place / name)
    dataset = open_labels(tmp_path)
    drawn = {s.frame.name: dataset.labels[s.panoptic.segments[0].label].name for s in dataset}
    assert drawn == {"0": "cup", "1": "table"}


def test_an_isat_hole_is_void(tmp_path):
    found = masks(labelme(tmp_path, ("table", TABLE), ("__background__", CUP)))
    assert list(found) == ["table"] and not found["table"][0][15, 25]


def test_each_subset_of_a_cvat_project_counts_its_own_frames(tmp_path):
    def project(*subsets):
        tracks = "".join(
            f'<track label="{label}" task_id="{label}" subset="{subset}">'
            '<polygon frame="0" points="1,1;30,1;30,30"/></track>'
            for label, subset in zip(("cup", "car"), subsets, strict=True)
        )
        return put(tmp_path, "annotations.xml", f"<annotations>{tracks}</annotations>", None)

    for number, subset in enumerate(("Test", "Train")):
        save(tmp_path / "images" / subset / "frame_000000.PNG", RGB // (1 + number))
    dataset = open_labels(project("Test", "Train"))
    assert [[dataset.labels[s.label].name for s in d.panoptic.segments] for d in dataset] == [
        ["cup"],
        ["car"],
    ]
    assert np.array_equal(dataset[1].frame.rgb, RGB // 2)
    with pytest.raises(SpinoError, match="export each task alone"):
        open_labels(project("Test", "Test"))
