"""Finding, merging and refusing exports."""

import shutil
import zipfile

import pytest
from PIL import Image

from spino_ros import SpinoError
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.evaluation.evaluate import evaluate
from spino_ros.labelling.importing.importer import import_labels, open_labels

from kit import refusal, save, scene, write_dataset
from label_kit import CUP, RGB, TABLE, coco, labelme, masks, put


def test_an_export_without_annotations_trains_nothing(tmp_path):
    coco(tmp_path / "in", name="images/23082be9-frame.jpg", picture="frame.jpg")
    assert "no labelled region" in refusal("fit", tmp_path / "in", "-o", tmp_path / "out")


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


def job(folder, pattern, outline="20,10;30,10;30,20"):
    """A CVAT job, with a cup in each frame that the pattern marks with x."""
    shapes = {"x": f'<polygon label="cup" points="{outline}"/>', ".": "", "p": "<points/>"}
    frames = ""
    for number, mark in enumerate(pattern):
        save(folder / f"{number}.png", RGB)
        frames += f'<image name="{number}.png" width="60" height="40">{shapes[mark]}</image>'
    return put(folder, "annotations.xml", f"<annotations>{frames}</annotations>", None)


@pytest.mark.parametrize(
    ("pattern", "rule", "kept"),
    [
        ("x.", "auto", "01"),
        ("x.xp", "auto", "012"),
        ("x..x.", "auto", "03"),
        ("x.xxx...", "auto", "01234"),
        ("x..", "keep", "012"),
        ("x.", "skip", "0"),
    ],
)
def test_empty_frames_count_unless_the_job_looks_unfinished(tmp_path, pattern, rule, kept):
    import_labels([job(tmp_path / "in", pattern)], tmp_path / "out", previews=False, empty=rule)
    assert Dataset(tmp_path / "out").names == list(kept)


def test_an_empty_frame_among_full_ones_is_not_labelled_yet(tmp_path, caplog):
    assert open_labels(job(tmp_path, "x.x", "0,0;60,0;60,40;0,40")).names == ["0", "2"]
    assert "not to be labelled yet: 1." in caplog.text


def test_a_frame_that_was_saved_or_submitted_empty_counts(tmp_path):
    for name, shapes in (("a", [("cup", CUP)]), ("b", []), ("c", []), ("d", [("__ignore__", CUP)])):
        labelme(tmp_path / "one", *shapes, name=name)
    assert open_labels(tmp_path / "one").names == ["a", "b", "c"]
    cup = {"value": {"points": [[0, 0], [50, 0], [50, 50]], "polygonlabels": ["cup"]}}
    answers = {"a": [{"result": [cup]}], "b": [], "c": [{"result": []}]}
    tasks = [{"data": {"image": f"{n}.png"}, "annotations": own} for n, own in answers.items()]
    assert open_labels(put(tmp_path / "one", "p.json", tasks) / "p.json").names == ["a", "c"]


def test_a_thing_found_in_an_empty_frame_of_an_export_is_an_error(tmp_path):
    found = open_labels(job(tmp_path / "found", "xx"))
    assert evaluate(found.folder, job(tmp_path / "truth", "x."))["RQ"] == pytest.approx(
        200 / 3, 0.01
    )
