"""Each tool's export, and what goes wrong with them."""

import json
import shutil
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as coco_masks

from spino_ros import SpinoError
from spino_ros.core.labels import VOID
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.evaluation.evaluate import evaluate
from spino_ros.labelling.class_list import ClassSpec, read_classes
from spino_ros.labelling.formats import brush, geometry
from spino_ros.labelling.importing.importer import import_labels, open_labels

from kit import refusal, save, scene, spino, write_dataset

RGB = scene(0, (40, 60)).frame.rgb
CUP, TABLE = [20, 10, 30, 10, 30, 20, 20, 20], [10, 5, 50, 5, 50, 35, 10, 35]


def box(top, bottom, left, right):
    mask = np.zeros((40, 60), bool)
    mask[top:bottom, left:right] = True
    return mask


def put(folder, name, content, picture="a.png"):
    if picture:
        save(folder / picture, RGB)
    (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def coco(folder, *annotations, categories=("cup", "table", "car"), name="a.png", **options):
    document = {
        "images": [{"id": 1, "file_name": name, "width": 60, "height": 40}],
        "categories": [{"id": i, "name": n} for i, n in enumerate(categories)],
        "annotations": [
            {"image_id": 1, "category_id": category, "segmentation": outline, "iscrowd": crowd}
            for category, outline, crowd in annotations
        ],
    }
    return put(folder, "labels.json", document, **options)


def runs(mask):
    return {"size": [40, 60], "counts": geometry.to_runs(mask.T)}


def labelme(folder, *shapes, name="a", **fields):
    listed = [{"label": n, "points": np.reshape(p, (-1, 2)).tolist()} for n, p in shapes]
    document = {"shapes": listed, "imagePath": f"..\\old\\{name}.png", **fields}
    return put(folder, f"{name}.json", document, f"{name}.png")


def cvat(folder, shapes):
    picture = f'<image id="0" name="a.png" width="60" height="40">{shapes}</image>'
    return put(folder, "annotations.xml", f"<annotations>{picture}</annotations>")


def masks(path):
    """The masks of each class in the first frame."""
    dataset, found = open_labels(path), {}
    truth = dataset.panoptic(0)
    for number, segment in enumerate(truth.segments, 1):
        found.setdefault(dataset.labels[segment.label].name, []).append(truth.ids == number)
    return found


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


def test_an_export_without_annotations_trains_nothing(tmp_path):
    coco(tmp_path / "in", name="images/23082be9-frame.jpg", picture="frame.jpg")
    assert "no labelled region" in refusal("fit", tmp_path / "in", "-o", tmp_path / "out")


def test_a_dummy_category_is_dropped_and_ids_start_at_one(tmp_path):
    coco(tmp_path, (2, [CUP], 0), (1, [TABLE], 0), categories=["all", "table", "cup"])
    assert [(c.id, c.name) for c in open_labels(tmp_path).labels.classes] == [
        (1, "table"),
        (2, "cup"),
    ]


def test_a_photo_is_turned_upright_and_checked_against_its_labels(tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(RGB[:4, :6]).save(tmp_path / "a.jpg", exif=exif)
    shape = {"label": "cup", "points": [[0, 0], [3, 0], [3, 5]]}
    document = {"shapes": [shape], "imagePath": "a.jpg", "imageWidth": 4, "imageHeight": 6}
    assert open_labels(put(tmp_path, "a.json", document, None))[0].frame.size == (6, 4)
    with pytest.raises(SpinoError, match="for 6x4, but the picture is 4x6 when upright"):
        masks(put(tmp_path, "a.json", document | {"imageWidth": 6, "imageHeight": 4}, None))


def test_missing_pictures_are_named_and_may_lie_elsewhere(tmp_path, caplog):
    for name in "ab":
        labelme(tmp_path / "in", ("cup", CUP), name=name)
    (tmp_path / "else").mkdir()
    (tmp_path / "in/b.png").rename(tmp_path / "else/b.png")
    assert open_labels(tmp_path / "in").names == ["a"] and "missing: b.png" in caplog.text
    import_labels([tmp_path / "in"], tmp_path / "out", images=tmp_path / "else")
    assert Dataset(tmp_path / "out").names == ["a", "b"]


def test_rounds_merge_by_class_name_and_the_later_labels_of_a_frame_count(tmp_path, caplog):
    first = write_dataset(tmp_path / "first", [scene(1), scene(2)])
    second = labelme(tmp_path / "second", ("Ball ", CUP), ("boxes", CUP[::-1]), name="frame2")
    labelme(second, ("sky", TABLE), name="frame1")
    save(second / "frame1.png", scene(1).frame.rgb)
    counts = import_labels([first, second], tmp_path / "out")
    assert counts.labels.names == ["sky", "grass", "ball", "box", "boxes"]
    assert Dataset(tmp_path / "out").names == ["frame1", "frame2", "frame2-2"]
    assert counts.frames.tolist() == [2, 1, 2, 1, 1] and counts.instances[2] == 3
    assert "Too few examples of grass, box, boxes" in caplog.text


def test_a_dataset_merges_again_and_an_empty_frame_replaces_nothing(tmp_path):
    first = coco(tmp_path / "first", (0, [CUP], 0), name="a.jpg", picture="a.jpg")
    (first / "notes.json").touch()
    import_labels([first], tmp_path / "one")
    blank = coco(tmp_path / "blank", name="a.jpg", picture="a.jpg")
    assert import_labels([tmp_path / "one", blank], tmp_path / "two").instances.tolist() == [1]


def test_no_picture_stands_in_for_a_missing_one(tmp_path, caplog):
    names = "left/1.png", "right/1.png", "20240502-7.png", "ab12cd34-20240501-7.png"
    shape = '<polygon label="cup" points="0,0;9,0;9,9"/>'
    listed = "".join(f'<image name="{n}" width="60" height="40">{shape}</image>' for n in names)
    put(tmp_path, "a.xml", f"<annotations>{listed}</annotations>", "left/1.png")
    save(tmp_path / "20240501-7.png", RGB)
    assert open_labels(tmp_path).names == ["1", "20240501-7"]
    assert "missing: right/1.png, 20240502-7.png" in caplog.text


def test_the_guess_is_printed_and_can_be_edited(tmp_path):
    labelme(tmp_path, ("gizmo", TABLE), ("gizmos", CUP), ("goo", [0, 36, 59, 36, 59, 39, 0, 39]))
    done = spino("import", ".", "-o", "out", cwd=tmp_path)
    assert "counted: gizmo, gizmos" in done.stderr and "not counted: goo" in done.stderr
    assert "'gizmo' and 'gizmos' may be one class" in done.stderr and "240" in done.stdout
    assert (tmp_path / "out/previews/a.jpg").exists()
    listed = tmp_path / "out/classes.csv"
    edited = listed.read_text().replace("gizmos,thing", "gizmos,gizmo").replace("stuff", "ignore")
    listed.write_text(edited)
    assert spino("import", ".", "-o", "out", cwd=tmp_path).returncode == 0
    assert {name: len(m) for name, m in masks(tmp_path / "out").items()} == {"gizmo": 2}
    assert listed.read_text() == edited
    labelme(tmp_path, ("gizmo", CUP))
    assert "other inputs" in refusal("import", ".", "-o", "out", cwd=tmp_path)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("name,kind\ncar,thing\nnasse straße,stuff", "utf-8"),
        ("Name;Kind;Colour\r\n;;\r\ncar;THING;\r\n\r\nnasse straße; Stuff;\r\n", "utf-8-sig"),
        ("My classes,,\n,Class,Type\n,car,thing\n,nasse straße,stuff", "utf-8"),
        ("kind\tname\nthing\tcar\nstuff\tnasse straße\n", "utf-16"),
        ('# mine\n"car", things\n"nasse straße", stuff\n', "utf-8"),
        ("car  thing\nnasse straße stuff", "utf-8"),
        ("car: thing\nnasse straße: stuff\ncar: thing", "utf-8"),
    ],
)
def test_a_class_list_as_people_save_it(tmp_path, text, encoding):
    (tmp_path / "list").write_bytes(text.encode(encoding))
    assert read_classes(tmp_path / "list") == [
        ClassSpec("car", True),
        ClassSpec("nasse straße", False),
    ]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"cup,thng", "calls 'cup' 'thng'"),
        (b"cup,thing\nCup,stuff", "twice"),
        (b"cup,thing,red", "colour 'red'"),
        (b"car,thing", "lacks 'cup'"),
        (b"stra\xdfe,stuff", "UTF-8"),
        (b"\n", "no class"),
    ],
)
def test_a_wrong_class_list_names_the_cause(tmp_path, data, cause):
    (tmp_path / "list").write_bytes(data)
    with pytest.raises(SpinoError, match=cause):
        import_labels([labelme(tmp_path / "in", ("cup", CUP))], tmp_path / "out", tmp_path / "list")


def test_a_zip_reads_as_its_folder_and_every_command_takes_it(tmp_path, toy, world):
    archive = shutil.make_archive(tmp_path / "val", "zip", world, "val")
    assert evaluate(toy, tmp_path / archive) == evaluate(toy, world / "val")


@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [("../a.json", 1, "outside"), ("d/" * 20 + "a.json", 1, "deep"), ("a.png", 1 << 29, "limits")],
)
def test_an_archive_past_the_limits_is_refused(tmp_path, name, size, cause):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, b"0")
        archive.infolist()[0].file_size = size
    with pytest.raises(SpinoError, match=cause):
        masks(tmp_path / "a.zip")


def test_nothing_outside_the_folder_is_read(tmp_path):
    secret = save(tmp_path / "secret.png", RGB)
    (tmp_path / "in").mkdir()
    (tmp_path / "in/link.png").symlink_to(secret)
    for name in ("../secret.png", str(secret), "link.png"):
        with pytest.raises(SpinoError, match="not their pictures"):
            masks(coco(tmp_path / "in", (0, [CUP], 0), name=name, picture=None))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda f: put(f, "a.json", "[" * 100_000), "a.json cannot be read"),
        (lambda f: put(f, "a.json", '{"imagePath": "a.png", "shapes": [{}]}'), "lacks 'label'"),
        (lambda f: labelme(f, ("cup", [0, 0, 1e12, 0, 5, 5])), "far outside"),
        (lambda f: coco(f, (0, [CUP], 0)), "both label a"),
        (lambda f: Image.new("1", (9000, 9000)).save(f / "a.png"), "more than 67108864 pixels"),
        (lambda f: (f / "a.json").unlink(), "holds no labels"),
    ],
)
def test_a_damaged_export_is_refused_and_nothing_is_written(tmp_path, damage, cause):
    damage(labelme(tmp_path / "in", ("cup", CUP)))
    with pytest.raises(SpinoError, match=cause):
        import_labels([tmp_path / "in"], tmp_path / "out")
    assert not (tmp_path / "out").exists()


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


def test_numbered_things_are_one_class_and_numbered_stuff_gets_a_hint(tmp_path, caplog):
    corners = [np.add([0, 0, 8, 0, 8, 8], 9 * number).tolist() for number in range(4)]
    folder = labelme(
        tmp_path / "in", *zip(["box-1", "box-2", "lane1", "lane2"], corners, strict=True)
    )
    for _ in range(2):  # the second run follows the class list
        counts = import_labels([folder], tmp_path / "out")
        assert dict(zip(counts.labels.names, counts.instances, strict=True)) == {
            "box": 2,
            "lane1": 0,
            "lane2": 0,
        }
    assert "Several classes are 'lane' and a number" in caplog.text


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


def test_links_and_zips_that_stay_closed_are_named(tmp_path, caplog):
    folder = labelme(tmp_path / "in", ("cup", CUP))
    (folder / "more").symlink_to(labelme(tmp_path / "elsewhere", ("cup", CUP), name="b"))
    (folder / "round3.zip").touch()
    assert len(open_labels(folder)) == 1 and "more, round3.zip" in caplog.text


def test_labels_too_deep_are_refused(tmp_path):
    labelme(tmp_path, ("cup", CUP))
    labelme(deepest := tmp_path.joinpath(*"abcdefghijkl"), ("cup", CUP), name="b")
    assert len(open_labels(tmp_path)) == 2
    labelme(deepest / "m", ("cup", CUP), name="c")
    with pytest.raises(SpinoError, match="more than 12 folders deep"):
        open_labels(tmp_path)


def test_no_input_is_rewritten_and_nobody_is_told_to_remove_one(tmp_path):
    import_labels([labelme(tmp_path / "in", ("table", TABLE), ("cup", CUP))], out := tmp_path / "a")
    import_labels([out], dataset := tmp_path / "b")
    (dataset / "classes.csv").write_text("table,thing\ncup,ignore")
    before = {file: file.read_bytes() for file in dataset.rglob("*.*")}
    for inputs in ([dataset], [tmp_path / "in", dataset / "panoptic.json"], [tmp_path / "in"]):
        assert "remove" not in refusal("import", *inputs, "--images", dataset, "-o", dataset)
    assert {file: file.read_bytes() for file in dataset.rglob("*.*")} == before


def test_class_names_stay_text_and_come_back(tmp_path):
    names = "=1+1", "@SUM(A1)", "# of pallets", "__background__", "-x", "'=y", "'tis", "sep=;"
    shapes = [(n, [np.add([0, 0, 6, 0, 6, 6], 4 * n).tolist()], 0) for n in range(len(names))]
    folder, table = coco(tmp_path / "in", *shapes, categories=names), tmp_path / "out/classes.csv"
    for _ in range(2):
        assert import_labels([folder], tmp_path / "out").labels.names == list(names)
    assert not any(line[0] in "=+-@#" for line in table.read_text().splitlines())
    table.write_text("# my classes\n# of pallets;thing")
    assert read_classes(table) == [ClassSpec("# of pallets", True)]
