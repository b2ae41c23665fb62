"""Bags as sources, whole and otherwise."""

import shutil
import sqlite3

import numpy as np
import pytest

from spino_ros import SpinoError
from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.sources import Source

from bag_kit import TYPES, compressed, image, write_bag
from kit import refusal, scene, spino

PICTURES = [scene(seed, (300, 400)).frame.rgb for seed in range(8)]
CAMERA = [("/cam/image_raw", image(rgb, number)) for number, rgb in enumerate(PICTURES)]


def read(path, *topics):
    return [frame.rgb for frame in Source([path], topics)]


@pytest.mark.parametrize(
    ("storage", "compression"),
    [
        *(("mcap", mode) for mode in (None, "FILE", "MESSAGE", "STORAGE")),
        *(("sqlite3", mode) for mode in (None, "FILE", "MESSAGE")),
        *(("ros1", mode) for mode in (None, "BZ2", "LZ4")),
    ],
)
def test_every_storage_gives_the_frames_and_their_times(tmp_path, storage, compression):
    bag = write_bag(tmp_path / "a.bag", CAMERA, storage, compression)
    source = Source([bag.rename(tmp_path / "a ?#.bag")])
    assert source.count() == len(PICTURES)
    assert np.array_equal([frame.rgb for frame in source], PICTURES)
    assert [frame.seconds for frame in source] == pytest.approx(np.arange(8) / 10)


def test_a_bag_of_compressed_images_alone(tmp_path):
    messages = [("/cam/image_raw/compressed", compressed(rgb)) for rgb in PICTURES]
    bag = write_bag(tmp_path / "bag", messages)
    assert np.array_equal(read(bag), PICTURES)
    assert np.array_equal(read(bag, "cam/image_raw"), PICTURES)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_metadata_may_be_wrong_or_missing_and_other_types_unknown(tmp_path, storage):
    custom = "/acme", TYPES["acme/msg/Custom"](7)
    bag = write_bag(tmp_path / "bag", [custom, *CAMERA, custom], storage)
    (metadata := bag / "metadata.yaml").write_text(
        metadata.read_text().replace(f" {storage}", ' ""')
    )
    assert np.array_equal(read(bag), PICTURES)
    metadata.unlink()
    (file,) = bag.iterdir()
    assert np.array_equal(read(bag), PICTURES)
    assert np.array_equal(read(file.rename(tmp_path / "no suffix")), PICTURES)


def test_a_split_bag_is_read_in_order(tmp_path):
    (bag := tmp_path / "bag").mkdir()
    for number, messages in {2: CAMERA[:3], 3: [], 10: CAMERA[3:]}.items():
        part = write_bag(tmp_path / f"part{number}", messages)
        next(part.glob("*.mcap")).rename(bag / f"bag_{number}.mcap")
    assert np.array_equal(read(bag), PICTURES)


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_a_cut_off_bag_gives_its_whole_frames(tmp_path, storage, caplog):
    bag = write_bag(tmp_path / "cut.bag", CAMERA, storage)
    file = bag if storage == "ros1" else next(f for f in bag.iterdir() if f.suffix != ".yaml")
    data = file.read_bytes()
    for share in (0.95, 0.8, 0.6):
        file.write_bytes(data[: int(share * len(data))])
        frames = read(bag)
        assert 3 <= len(frames) < 8 and np.array_equal(frames, PICTURES[: len(frames)])
    assert "cut off" in caplog.text
    for length in (0, 5, 40):
        file.write_bytes(data[:length])
        with pytest.raises(SpinoError, match="cut off or damaged"):
            read(bag)


def test_messages_in_the_log_of_a_crashed_database_are_read(tmp_path):
    file = next(write_bag(tmp_path / "bag", CAMERA[:1], "sqlite3").glob("*.db3"))
    database = sqlite3.connect(file, isolation_level=None)
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("INSERT INTO messages SELECT 2, topic_id, timestamp, data FROM messages")
    crashed = shutil.copytree(file.parent, tmp_path / "crashed")
    database.close()
    assert len(read(crashed)) == 2


def test_a_bad_frame_is_passed_over_and_named_once(tmp_path, caplog):
    bad = "/cam/image_raw", image(PICTURES[0], step=0)
    assert np.array_equal(read(write_bag(tmp_path / "some", [bad, *CAMERA, bad])), PICTURES)
    assert caplog.text.count("step of 0") == 1
    with pytest.raises(SpinoError, match=r"no frame that can be read.*step of 0"):
        read(write_bag(tmp_path / "all", [bad]))


def test_several_cameras_need_a_topic(tmp_path, toy):
    bag = write_bag(tmp_path / "bag", [*CAMERA[:2], ("/rear/image_raw", image(PICTURES[5]))])
    assert "/cam/image_raw, /rear/image_raw" in refusal("segment", toy, bag, "-o", tmp_path / "out")
    assert len(read(bag, "/cam/image_raw", "/rear/image_raw")) == 3
    with pytest.raises(SpinoError, match="no images on /side"):
        read(bag, "/side")
    spino("segment", toy, bag, "--topic", "/rear/image_raw", "-o", tmp_path / "out")
    assert Dataset(tmp_path / "out").names == ["bag-000000"]


def test_ros1_files_in_one_folder_are_runs_of_their_own(tmp_path):
    write_bag(tmp_path / "a.bag", CAMERA[:2], "ros1")
    write_bag(tmp_path / "b.bag", [("/other/image_raw", image(PICTURES[2]))], "ros1")
    assert np.array_equal(read(tmp_path), PICTURES[:3])


def test_runs_may_differ_in_their_topics_or_be_empty(tmp_path):
    write_bag(tmp_path / "run1", [*CAMERA[:2], ("/rear/image_raw", image(PICTURES[5]))])
    write_bag(tmp_path / "run2", [])
    write_bag(tmp_path / "run3", [("/other/image_raw/compressed", compressed(PICTURES[2]))])
    assert np.array_equal(read(tmp_path, "/cam/image_raw"), PICTURES[:3])


@pytest.mark.parametrize(
    ("name", "topics", "result"),
    [
        ("images.bag", [], [(2, 2)] * 3),
        ("ros1_raspicam.bag", [], [(960, 1280)]),
        ("ros1_spot/raw.bag", ["/spot/camera/hand_color/image"], [(480, 640)]),
        ("ros1_spot/compressed.bag", ["/spot/camera/frontleft/image"], [(480, 640)]),
        ("ros1_spot/raw.bag", [], r"several cameras \((/spot/camera/\S+ ?){3}\)"),
        ("ros1_spot/compressedDepth.bag", [], "only depth"),
        ("ros2_no_camera", [], "no image topic"),
    ],
)
def test_other_peoples_bags(shared, name, topics, result):
    if isinstance(result, str):
        with pytest.raises(SpinoError, match=result):
            read(shared / "bags" / name, *topics)
    else:
        assert [rgb.shape[:2] for rgb in read(shared / "bags" / name, *topics)] == result
