"""The classes of an import: their names, kinds and `classes.csv`."""

import numpy as np
import pytest

from spino_ros import SpinoError
from spino_ros.labelling.class_list import ClassSpec, read_classes
from spino_ros.labelling.importing.importer import import_labels, open_labels

from kit import refusal, spino
from label_kit import CUP, TABLE, coco, labelme, masks


def test_a_dummy_category_is_dropped_and_ids_start_at_one(tmp_path):
    coco(tmp_path, (2, [CUP], 0), (1, [TABLE], 0), categories=["all", "table", "cup"])
    assert [(c.id, c.name) for c in open_labels(tmp_path).labels.classes] == [
        (1, "table"),
        (2, "cup"),
    ]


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


def test_class_names_stay_text_and_come_back(tmp_path):
    names = "=1+1", "@SUM(A1)", "# of pallets", "__background__", "-x", "'=y", "'tis", "sep=;"
    shapes = [(n, [np.add([0, 0, 6, 0, 6, 6], 4 * n).tolist()], 0) for n in range(len(names))]
    folder, table = coco(tmp_path / "in", *shapes, categories=names), tmp_path / "out/classes.csv"
    for _ in range(2):
        assert import_labels([folder], tmp_path / "out").labels.names == list(names)
    assert not any(line[0] in "=+-@#" for line in table.read_text().splitlines())
    table.write_text("# my classes\n# of pallets;thing")
    assert read_classes(table) == [ClassSpec("# of pallets", True)]
