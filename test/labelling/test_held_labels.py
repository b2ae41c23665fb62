"""Labels that people already hold: masks, YOLO, ISAT, VIA, and CVAT's tracks with their video."""

import csv
import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from spino_ros import SpinoError
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.video import write_video
from spino_ros.labelling.importing.importer import import_labels, open_labels

from label_kit import CUP, RGB, box, masks, put

LEFT, RIGHT = box(10, 20, 20, 30), box(5, 35, 40, 50)
NUMBERS = (LEFT + 2 * RIGHT).astype(np.uint8)
COLORS = np.array([[0, 0, 0], [250, 10, 20], [0, 90, 200]], np.uint8)
VOC = np.array([[0, 0, 0], [128, 0, 0], [0, 128, 0]], np.uint8)
YOLO_CUP = "0 " + " ".join(map(str, np.divide(np.reshape(CUP, (-1, 2)), (60, 40)).ravel()))


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def indexed(path, values, palette=VOC):
    (picture := Image.fromarray(values.astype(np.uint8))).putpalette(palette.tobytes())
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)


def holds(path, **expected):
    found = masks(path)
    return found.keys() == expected.keys() and all(
        np.array_equal(found[name], np.reshape(expected[name], (-1, 40, 60))) for name in found
    )


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        ("images/a.jpg", "masks/a.png"),
        ("Images/Train/A.JPG", "Labels/Train/a.PNG"),
        ("img_dir/val/a.png", "ann_dir/val/a.png"),
        ("train/a.png", "trainannot/a.png"),
        ("train/0001.png", "train_labels/0001_L.png"),
        ("images/001_image.png", "annotations/001_annotation.png"),
        ("labels/rgb/img_7.png", "labels/ground_truth/gt_7.bmp"),
        ("a.jpg", "a_mask.png"),
        ("labels/a.jpg", "labels/a-seg.tif"),
        ("a.jpg", "a.png"),
        ("a.jpg", "masks/a.jpg.png"),
        ("a_json/img.png", "a_json/label.png"),
        ("images/face_mask.jpg", "masks/face_mask.png"),
    ],
)
def test_masks_are_found_by_the_usual_names(tmp_path, picture, mask):
    save(tmp_path / picture, RGB)
    save(tmp_path / mask, NUMBERS)
    assert holds(tmp_path, class_1=LEFT, class_2=RIGHT)


def test_a_mask_goes_with_the_picture_of_its_own_split(tmp_path, caplog):
    for number, split in enumerate(("train", "val"), 1):
        save(tmp_path / f"images/{split}/a.png", RGB // number)
        save(tmp_path / f"depth/{split}/a.png", RGB // 9)
        save(tmp_path / f"masks/{split}/a.png", LEFT * np.uint8(number))
    save(tmp_path / "masks/test/a.png", NUMBERS)
    for sample in (dataset := open_labels(tmp_path)):
        number = int(dataset.labels[sample.panoptic.segments[0].label].name[-1])
        assert np.array_equal(sample.frame.rgb, RGB // number)
    assert len(dataset) == 2 and "pictures are missing: a.png" in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "mask"),
    [
        ("_classes.csv", "Pixel Value, Class\n0, background\n1, cup\n2, top shelf", NUMBERS),
        ("classes.csv", "sep=;\nClasses\n\nName;ID\ntop shelf;2\ncup;1\n", NUMBERS),
        ("classes.txt", "cup\r\ntop shelf\r\n\r\n", NUMBERS),
        ("labels.txt", "__ignore__\n_background_\ncup\ntop shelf", NUMBERS),
        ("labels.txt", "2: top shelf\n1: cup", NUMBERS),
        ("labels.txt", "cup 1\ntop shelf 2", NUMBERS.astype(np.uint16)),
        ("id2label.json", '{"0": "unlabeled", "1": "cup", "2": "top shelf"}', NUMBERS),
        ("classes.json", '{"cup": [250, 10, 20], "top shelf": "#005ac8"}', COLORS[NUMBERS]),
        ("class_dict.csv", "name,r,g,b\ntop shelf,0,90,200\ncup,250,10,20", COLORS[NUMBERS]),
        ("class_dict.csv", "name,r,g,b\nVoid,0,0,0\ncup,1,2,3\ntop shelf,4,5,6", NUMBERS),
        ("label_colors.txt", "250 10 20\tcup\n0 90 200\ttop shelf", COLORS[NUMBERS]),
        ("label_colors.txt", "250 10 20 cup\n0 90 200 top shelf", COLORS[NUMBERS]),
        ("labelmap.txt", "cup:250,10,20::\ntop shelf:0,90,200::", COLORS[NUMBERS]),
        ("class_names.txt", "background\ncup\ntop shelf", VOC[NUMBERS]),
    ],
)
def test_a_table_names_the_numbers_or_the_colours(tmp_path, name, text, mask):
    save(put(tmp_path, name, text, "train/a_jpg.rf.01.jpg") / "train/a_jpg.rf.01_mask.png", mask)
    assert holds(tmp_path, cup=LEFT, **{"top shelf": RIGHT})


def test_voc_has_objects_and_void_borders(tmp_path):
    put(tmp_path, "class_names.txt", "_background_\nbox", "JPEGImages/a.jpg")
    border = 255 * box(0, 2, 0, 60)
    palette = np.vstack([VOC, np.zeros((252, 3), np.uint8), np.uint8([[224, 224, 192]])])
    indexed(tmp_path / "SegmentationClass/a.png", (LEFT | RIGHT) + border, palette)
    indexed(tmp_path / "SegmentationObject/a.png", NUMBERS + border, palette)
    save(tmp_path / "SegmentationClassVisualization/a.jpg", RGB)
    assert holds(tmp_path, box=[LEFT, RIGHT])
    assert not any(segment.crowd for segment in open_labels(tmp_path).panoptic(0).segments)
    shutil.rmtree(tmp_path / "SegmentationClass")
    assert holds(tmp_path, class_1=[LEFT, RIGHT])


def test_black_and_white_masks_may_be_soft_or_lossy_and_others_not(tmp_path):
    put(tmp_path, "classes.txt", "box", "images/a.png")
    soft = cv2.GaussianBlur(RIGHT * np.uint8(255), (0, 0), 0.7)
    clear = np.dstack([0 * RGB, RIGHT * np.uint8(255)])
    for name, mask in (("a.png", soft), ("a.jpg", RIGHT * np.uint8(255)), ("a.png", clear)):
        save(file := tmp_path / "masks" / name, mask)
        assert (masks(tmp_path)["box"][0] ^ RIGHT).sum() <= 4
        file.unlink()
    save(tmp_path / "masks/a.png", cv2.GaussianBlur(COLORS[NUMBERS], (0, 0), 1))
    with pytest.raises(SpinoError, match="without smoothing"):
        masks(tmp_path)


def test_masks_with_palettes_of_their_own_go_by_colour(tmp_path):
    for name, palette in (("a", COLORS), ("b", COLORS[[0, 2, 1]])):
        save(tmp_path / f"{name}.jpg", RGB)
        indexed(tmp_path / f"{name}_mask.png", LEFT, palette)
    assert open_labels(tmp_path).labels.names == ["class_#005ac8", "class_#fa0a14"]


def test_placeholders_are_renamed_in_the_class_list(tmp_path, caplog):
    save(tmp_path / "pictures/a.jpg", RGB)
    save(tmp_path / "in/a.png", NUMBERS)
    arguments = [tmp_path / "in"], (out := tmp_path / "out"), None, tmp_path / "pictures"
    import_labels(*arguments)
    assert "no name to class_1, class_2" in caplog.text
    text = (out / "classes.csv").read_text().replace("class_0,ignore", "floor,stuff")
    (out / "classes.csv").write_text(text.replace("class_1", "Cup").replace("class_2", "shelf"))
    import_labels(*arguments)
    assert holds(out, floor=NUMBERS == 0, Cup=LEFT, shelf=RIGHT)


def test_two_masks_of_one_picture_are_refused_unless_one_is_for_show(tmp_path):
    save(tmp_path / "images/a.jpg", RGB)
    save(tmp_path / "labels/a.png", NUMBERS)
    save(tmp_path / "color_labels/a.png", COLORS[NUMBERS])
    assert holds(tmp_path, class_1=LEFT, class_2=RIGHT)
    save(tmp_path / "masks/a.png", NUMBERS)
    with pytest.raises(SpinoError, match=r"both label a\.jpg"):
        masks(tmp_path)


@pytest.mark.parametrize(
    ("table", "text", "name"),
    [
        ("data.yaml", "train: images/train\nnames:\n  0: box\n", "box"),
        ("data.yaml", "nc: 1\nnames: ['box']\n", "box"),
        ("labels/classes.txt", "box\n", "box"),
        ("train.txt", "images/train/a.png", "class_0"),
    ],
)
def test_yolo_polygons(tmp_path, table, text, name, caplog):
    (tmp_path / "labels/train").mkdir(parents=True)
    lines = f"{YOLO_CUP}\r\n\r\n0 .5 .5 .1 .1\r\n"
    put(put(tmp_path, "labels/train/a.txt", lines, "images/train/a.png"), table, text, None)
    assert holds(tmp_path, **{name: LEFT}) and "1 annotations have a box" in caplog.text
    if table == "data.yaml":
        assert holds(tmp_path / table, box=LEFT)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("0 .5 .5 .1 .1", "a box but no mask"), (f"{YOLO_CUP}\n0 20 10 30 10 30 20", "Line 2 of")],
)
def test_yolo_without_polygons_is_refused(tmp_path, text, cause):
    with pytest.raises(SpinoError, match=cause):
        masks(put(tmp_path, "a.txt", text))


def test_isat_has_layers_groups_and_holes(tmp_path):
    def shape(name, top, bottom, left, right, group, layer):
        corners = [[left, top], [right - 1, top], [right - 1, bottom - 1], [left, bottom - 1]]
        return {"category": name, "segmentation": corners, "group": group, "layer": layer}

    objects = [
        shape("__background__", 12, 14, 22, 24, 0, 2.0),
        shape("box", 10, 20, 20, 30, 1, 1.0),
        shape("box", 0, 5, 0, 5, 1, 3.0),
        shape("box", 5, 35, 40, 50, 2, 4.0),
    ]
    info = {"description": "ISAT", "name": "old.png", "width": 60, "height": 40}
    put(tmp_path, "a.json", {"info": info, "objects": objects})
    assert holds(tmp_path, box=[LEFT & ~box(12, 14, 22, 24) | box(0, 5, 0, 5), RIGHT])


def via_regions(*attributes):
    shapes = [
        {"name": "polygon", "all_points_x": CUP[::2], "all_points_y": CUP[1::2]},
        {"name": "rect", "x": 40, "y": 5, "width": 10, "height": 30},
    ]
    pairs = zip(shapes, attributes, strict=True)
    return [{"shape_attributes": shape, "region_attributes": own} for shape, own in pairs]


@pytest.mark.parametrize("layout", ["annotations", "project", "version 1", "csv"])
def test_via(tmp_path, layout):
    regions = via_regions({"name": "mine", "type": "cup"}, {"name": "", "type": {"box": True}})
    listed = dict(enumerate(regions)) if layout == "version 1" else regions
    document = {"a.png1": {"filename": "a.png", "regions": listed}}
    put(tmp_path, "via.json", {"_via_img_metadata": document} if layout == "project" else document)
    if layout == "csv":
        with (tmp_path / "via.json").rename(tmp_path / "via.csv").open("w", newline="") as file:
            rows = [["a.png", 1, *map(json.dumps, region.values())] for region in regions]
            titles = ["filename", "file_size", "region_shape_attributes", "region_attributes"]
            csv.writer(file).writerows([titles, *rows])
    assert holds(tmp_path, cup=LEFT, box=RIGHT)


def test_via_without_a_clear_class(tmp_path):
    def export(*attributes):
        entry = {"filename": "a.png", "regions": via_regions(*attributes)}
        return put(tmp_path, "via.json", {"a": entry})

    assert holds(export({}, {}), class_1=[LEFT, RIGHT])
    with pytest.raises(SpinoError, match=r"several attributes \(fruit, ripe\)"):
        masks(export({"fruit": "pear"}, {"ripe": "yes"}))


def test_cvat_tracks_take_their_frames_from_the_video(tmp_path):
    def export(frame, meta=""):
        shape = f'<polygon frame="{frame}" outside="0" points="20,10;30,10;30,20;20,20"/>'
        text = f'<annotations>{meta}<track label="cup">{shape}</track></annotations>'
        return put(tmp_path / "in", "annotations.xml", text, None)

    greys = [(np.full_like(RGB, 60 * number), number / 10) for number in range(4)]
    write_video(video := tmp_path / "in/drive.mp4", greys)
    (sample,) = open_labels(export(1))
    assert sample.frame.name == "drive-000001" and abs(sample.frame.rgb.mean() - 60) < 5
    assert holds(tmp_path / "in", cup=LEFT)
    with pytest.raises(SpinoError, match="ends before the labelled frame 4"):
        open_labels(export(4))
    write_video(tmp_path / "in/other.mp4", greys[::-1])
    with pytest.raises(SpinoError, match=r"any of drive\.mp4, other\.mp4"):
        open_labels(export(1))
    import_labels([tmp_path / "in"], tmp_path / "out", images=video)
    assert Dataset(tmp_path / "out").names == ["drive-000001"]
    named = export(2, "<meta><task><source>other.mp4</source></task></meta>")
    assert open_labels(named).names == ["other-000002"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.png.json", {"objects": [{"classTitle": "cup"}]}, "Supervisely.*export as COCO"),
        ("a.xml", "<annotation><object><bndbox></bndbox></object></annotation>", "VOC's boxes"),
        ("a.npy", "", "NumPy.*PNG masks"),
        ("via.json", {"project": {"vid_list": []}}, "VIA 3"),
        ("times.txt", "0 0.1 0.2 0.3 0.4", "holds no labels"),
    ],
)
def test_a_format_that_is_not_read_is_named(tmp_path, name, text, cause):
    with pytest.raises(SpinoError, match=cause):
        masks(put(tmp_path, name, text))
