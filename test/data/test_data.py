"""Sources and datasets, sound and damaged."""

import json

import numpy as np
import pytest
from PIL import Image

from spino_ros import SpinoError
from spino_ros.core.frame import Frame
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.sampling import sample_evenly
from spino_ros.data.sources import Source
from spino_ros.data.video import write_video
from spino_ros.system.files import atomic

from kit import LABELS, save, scene, write_dataset

RGB = scene(0).frame.rgb


@pytest.fixture
def folder(tmp_path):
    return write_dataset(tmp_path / "set", [scene(0), scene(1, (50, 70))])


def edit(folder, change):
    index = json.loads((folder / "panoptic.json").read_text())
    change(index)
    (folder / "panoptic.json").write_text(json.dumps(index))


def test_a_dataset_comes_back_as_written(folder):
    dataset = Dataset(folder)
    assert (dataset.labels, dataset.names) == (LABELS, ["frame0", "frame1"])
    assert np.array_equal(dataset[1].panoptic.packed(), scene(1, (50, 70)).panoptic.packed())
    sky = json.loads((folder / "panoptic.json").read_text())["annotations"][0]["segments_info"][0]
    rows = np.nonzero(scene(0).panoptic.ids == 1)[0]
    assert (sky["area"], sky["bbox"]) == (len(rows), [0, 0, 160, rows.max() + 1])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_index_as_windows_saves_it(folder, encoding):
    text = json.dumps(json.loads((folder / "panoptic.json").read_text()), indent=1)
    (folder / "panoptic.json").write_text(text, encoding, newline="\r\n")
    assert Dataset(folder).labels == LABELS


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda f: (f / "panoptic.json").unlink(), "has no panoptic.json"),
        (lambda f: (f / "panoptic.json").write_text("{"), "cannot be read"),
        (lambda f: (f / "images/frame0.jpg").unlink(), "frame0.jpg is missing"),
        (lambda f: (f / "images/frame0.jpg").write_bytes(b""), "frame0.jpg is damaged"),
        (lambda f: save(f / "images/frame1.jpg", RGB), "is 70x50 but frame1.jpg is 160x120"),
        (lambda f: edit(f, lambda i: i["annotations"].clear()), "no annotations"),
        (lambda f: edit(f, lambda i: i["images"].pop()), "no image for frame1.png"),
        (lambda f: edit(f, lambda i: i["categories"].pop()), "category 9"),
        (lambda f: edit(f, lambda i: i["categories"][0].pop("isthing")), "isthing"),
        (lambda f: edit(f, lambda i: i["annotations"][0]["segments_info"].pop()), "segment 5"),
        (lambda f: edit(f, lambda i: i["images"][0].update(file_name="../a.jpg")), "inside"),
    ],
)
def test_a_damaged_dataset_is_refused_in_one_line(folder, damage, cause):
    damage(folder)
    with pytest.raises(SpinoError, match=cause) as refusal:
        Dataset(folder).fingerprint()
    assert "\n" not in str(refusal.value)


def test_a_folder_is_read_in_counting_order_under_unique_names(tmp_path):
    for name in ("a/f10.png", "a/f9.JPG", "a/f9.png", "a/._f1.png", "b/f10.png", "b/straße 1.png"):
        save(tmp_path / name, RGB)
    (tmp_path / "a" / "notes.txt").write_text("not a frame")
    source = Source([tmp_path / "a", tmp_path / "b"])
    assert [frame.name for frame in source] == ["f9", "f9-2", "f10", "f10-2", "straße 1"]
    assert source.count() == 5


def test_a_12_bit_picture_is_as_bright_as_on_a_topic(tmp_path):
    (frame,) = Source([save(tmp_path / "raw.png", RGB.astype(np.uint16) << 4)])
    assert np.array_equal(frame.rgb, RGB)


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x112] = 6
    Image.fromarray(RGB).save(tmp_path / "photo.jpg", exif=exif)
    (frame,) = Source([tmp_path / "photo.jpg"])
    assert np.abs(frame.rgb - np.rot90(RGB, -1).astype(int)).mean() < 10


def test_a_video_keeps_its_pictures_and_times(tmp_path):
    write_video(tmp_path / "a:b.mp4", [(RGB, 5.0), (RGB[::-1].copy(), 5.1), (RGB, 5.5)])
    frames = list(source := Source([tmp_path / "a:b.mp4"]))
    assert [frame.seconds for frame in frames] == pytest.approx([0, 0.1, 0.5])
    assert np.abs(frames[1].rgb - RGB[::-1].astype(int)).mean() < 10
    assert source.count() == 3


@pytest.mark.parametrize(
    ("name", "cause"),
    [("none", "does not exist"), ("empty", "holds no images"), ("bad.mp4", "not a video")],
)
def test_a_bad_source_is_named(tmp_path, name, cause):
    (tmp_path / "bad.mp4").write_bytes(b"text")
    (tmp_path / "empty").mkdir()
    with pytest.raises(SpinoError, match=cause):
        list(Source([tmp_path / name]))


def test_a_cut_off_jpeg_is_refused(tmp_path):
    path = save(tmp_path / "cut.jpg", RGB)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(SpinoError, match="damaged"):
        list(Source([path]))


def test_frames_are_spread_over_what_changes():
    rng, moving = np.random.default_rng(0), [scene(seed).frame for seed in range(1, 10)]
    noisy = (RGB.clip(3, 250) + rng.integers(0, 4, RGB.shape, np.uint8) for _ in range(50))
    parked = [Frame(rgb, f"parked{number}") for number, rgb in enumerate(noisy)]
    chosen = sample_evenly([*parked, *moving, moving[0]], 5, labelled=[moving[-1]])
    assert chosen == ["parked0", "frame2", "frame4", "frame6", "frame8"]


def test_two_cameras_that_stand_still_give_one_frame_each():
    views = [scene(seed).frame.rgb.clip(0, 200) for seed in (0, 1)]
    frames = [Frame(views[number % 2] + number // 2, str(number)) for number in range(8)]
    assert sample_evenly(frames, 8) == ["0", "1"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "file") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(f.name, f.read_text()) for f in tmp_path.iterdir()] == [("file", "old")]
