"""`tokens: auto`, and frames that keep flowing while the model compiles."""

from itertools import count

import pytest

from spino_ros import Segmenter
from spino_ros.ros.node.health import OK, WARN
from spino_ros.runtime import token_budget
from spino_ros.runtime.model import Model
from spino_ros.runtime.session import ShapeError
from spino_ros.runtime.token_budget import budgets, choose_budget, settle_tokens

from kit import scene
from ros_kit import frame, node_after

CARD, HD = Model.open("street").card, (720, 1280)


@pytest.mark.parametrize(
    ("load", "wanted"),
    [
        (lambda tokens: tokens / 600, 550),
        (lambda tokens: tokens / 900, 550),
        (lambda tokens: tokens / 400, 275),
        (lambda tokens: 0.7 + tokens / 600, 138),
        (lambda tokens: tokens / 50, 138),
        (lambda tokens: 0.3 + tokens / 10000, 2200),
        (lambda tokens: 0.3 if tokens < 1500 else 3, 1100),
        (lambda tokens: 0.01, 2200),
        (lambda tokens: 0.4 if tokens == 550 else 3, 550),
    ],
)
def test_the_finest_budget_that_keeps_up_is_found_in_three_measurements(load, wanted):
    asked = []
    chosen = choose_budget(budgets(CARD, [HD]), 550, lambda t: asked.append(t) or load(t))
    assert chosen == wanted and asked[0] == 550 and len(asked) <= 3


def test_budgets_stay_in_the_cards_range_and_within_the_frames_detail():
    assert all(CARD.budget(tokens) for tokens in budgets(CARD, [(2160, 3840)]))
    assert [max(budgets(CARD, [size])) for size in ((48, 64), (480, 640))] == [550, 1100]


def test_an_unknown_rate_a_stored_engine_and_a_failed_build_keep_to_what_there_is(toy, monkeypatch):
    monkeypatch.setattr(token_budget, "_seconds", lambda *_: 1e-6)
    segmenter = Segmenter.load(toy)
    own, session = segmenter.tokens, segmenter.session
    assert settle_tokens(segmenter, [(HD, 0)]) == own

    def refuse(*_):
        raise ShapeError("There is no memory.")

    with monkeypatch.context() as patch:
        patch.setattr(session, "_further_shape", refuse)
        assert settle_tokens(segmenter, [(HD, 30)]) == segmenter.tokens == own
    stored = segmenter.model.card.input_size(HD, 2 * own)
    monkeypatch.setattr(session, "is_stored", lambda size: size == stored)
    assert settle_tokens(segmenter, [(HD, 30)]) == 2 * own
    assert [*session._runners] == [stored]


@pytest.mark.dds
def test_the_budget_is_settled_before_the_first_answer_and_then_stays(rig, toy, tmp_path):
    slow = tmp_path / "slow"
    timing = f"t._seconds = lambda *_: 9 if os.path.exists({str(slow)!r}) else 1e-6"
    program = node_after(f"import os, spino_ros.runtime.token_budget as t; {timing}")
    camera = rig.start(program=program, model=toy, image="cam/image_raw", tokens="auto").camera()
    assert rig.status("model", OK)["tokens"] == "auto"
    rgb, inbox = scene(0, (480, 640)).frame.rgb, rig.listen("semantic")
    rig.ask(camera, frame(rgb), inbox)
    assert "is ready with 140 tokens" in rig.log and rig.status("model", OK)["tokens"] == "140"
    slow.touch()
    rig.set("model", str(toy))
    rig.until(
        lambda: rig.log.count("is ready with 140") == 2,
        meanwhile=lambda: camera.publish(frame(rgb)),
    )
    rig.set("tokens", 0)
    rig.until(lambda: rig.status("model", OK)["tokens"] == "35")


@pytest.mark.dds
def test_a_new_shape_stalls_no_other_camera_and_loses_no_frame(rig, toy, tmp_path):
    done = tmp_path / "done"
    program = node_after(f"""
import os, time
from spino_ros.runtime.session import Session
works = Session._further_shape
def slowly(*arguments):
    while not os.path.exists({str(done)!r}):
        time.sleep(0.05)
    return works(*arguments)
Session._further_shape = slowly""")
    rig.start(program=program, model=toy, image="a/image,b/image")
    (a, b), rgb, stamps = (rig.camera(f"{n}/image") for n in "ab"), scene(0).frame.rgb, count(1)
    answers, others = rig.listen("a/semantic"), rig.listen("b/semantic")
    rig.ask(a, frame(rgb, next(stamps)), answers)
    rig.ask(b, frame(rgb, next(stamps)), others)
    b.publish(frame(rgb[:, :50], 99))
    rig.status("model", WARN)
    for _ in range(3):
        rig.ask(a, frame(rgb, next(stamps)), answers)
    assert others[-1].width == 160
    done.touch()
    rig.until(lambda: others[-1].width == 50)
