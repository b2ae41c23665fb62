"""Any valid message gives the right picture, and any other a named error."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spino_ros import SpinoError
from spino_ros.data.encodings import decode_compressed, decode_depth, decode_image

from kit import scene

ORDERS = {"rgb": [0, 1, 2], "bgr": [2, 1, 0], "rgba": [0, 1, 2, 0], "bgra": [2, 1, 0, 1]}
PATTERNS = "rggb", "bggr", "gbrg", "grbg"
YUV = "uyvy", "yuv422", "yuyv", "yuv422_yuy2", "nv12", "nv21", "nv24"
NAMES = [
    *(f"{family}{bits}" for family in (*ORDERS, "mono") for bits in (8, 16)),
    *(f"bayer_{pattern}{bits}" for pattern in PATTERNS for bits in (8, 16)),
    *("8UC1", "8UC3", "8UC4", "16UC1", "32FC1", "", "h264", *YUV),
]
sides, paddings, seeds = st.integers(1, 9), st.integers(0, 5), st.integers(0, 999)
depths, orders = st.sampled_from([8, 16]), st.booleans()


def message(encoding, values, padding=0, big=False, size=None):
    """Rows of `values`, each followed by `padding` bytes of 0xFF."""
    ordered = np.ascontiguousarray(values, values.dtype.newbyteorder(">" if big else "<"))
    rows = np.pad(
        ordered.reshape(len(values), -1).view(np.uint8), ((0, 0), (0, padding)), constant_values=255
    )
    height, width = size or values.shape[:2]
    fields = {"height": height, "width": width, "step": rows.shape[1], "is_bigendian": big}
    return SimpleNamespace(encoding=encoding, data=rows.tobytes(), **fields)


def widen(values, bits):
    """The low byte differs from the high one, so that the wrong byte order shows."""
    return values if bits == 8 else values.astype(np.uint16) << 8 | 255 - values


def picture(seed, height, width):
    rgb = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    rgb[0, 0] |= 128
    return rgb


@given(st.sampled_from([*ORDERS, "mono"]), depths, sides, sides, paddings, orders, seeds)
def test_colour_and_mono(family, bits, height, width, padding, big, seed):
    rgb = picture(seed, height, width)
    sent = message(f"{family}{bits}", widen(rgb[..., ORDERS.get(family, [0])], bits), padding, big)
    assert np.array_equal(decode_image(sent), rgb[..., [0, 0, 0]] if family == "mono" else rgb)


@given(st.sampled_from(PATTERNS), depths, sides, sides, paddings, orders, seeds)
def test_bayer(pattern, bits, height, width, padding, big, seed):
    color = picture(seed, 1, 1)[0, 0] if seed % 2 else np.array([255, 0, 0], np.uint8)
    cell = color[["rgb".index(letter) for letter in pattern]].reshape(2, 2)
    mosaic = np.tile(cell, (9, 9))[: height + 2, : width + 2]
    found = decode_image(message(f"bayer_{pattern}{bits}", widen(mosaic, bits), padding, big))
    assert np.array_equal(found, np.broadcast_to(color, (height + 2, width + 2, 3)))


@given(st.sampled_from(YUV), sides, sides, paddings, seeds)
def test_yuv(encoding, half_height, half_width, padding, seed):
    rgb = picture(seed, half_height, half_width).repeat(2, 0).repeat(2, 1)
    bt601 = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]
    y, u, v = (
        (rgb / 255 @ np.transpose(bt601) + [16, 128, 128])
        .round()
        .astype(np.uint8)
        .transpose(2, 0, 1)
    )
    first, second = (v, u) if encoding == "nv21" else (u, v)
    chroma = np.dstack([first[:, ::2], second[:, ::2]]).reshape(y.shape)
    if encoding == "nv24":
        sent = message(encoding, y, padding)
        sent.data += message("", np.dstack([u, v]), 2 * padding).data
    elif encoding.startswith("nv"):
        sent = message(encoding, np.vstack([y, chroma[::2]]), padding, size=y.shape)
    else:
        pair = [chroma, y] if encoding in ("uyvy", "yuv422") else [y, chroma]
        sent = message(encoding, np.dstack(pair), padding)
    assert np.abs(decode_image(sent).astype(int) - rgb).max() <= 3


@pytest.mark.parametrize("bits", [10, 12])
def test_a_sensor_with_fewer_than_16_bits_is_not_black(bits):
    grey = picture(0, 4, 4)[..., 0]
    found = decode_image(message("mono16", grey.astype(np.uint16) << bits - 8))
    assert np.array_equal(found[..., 0], grey)


@given(
    st.sampled_from(NAMES),
    st.integers(0, 6),
    st.integers(0, 6),
    st.integers(0, 50),
    st.integers(0, 400),
    orders,
)
def test_any_message_gives_a_picture_or_a_named_error(encoding, height, width, step, length, big):
    fields = {"height": height, "width": width, "step": step, "is_bigendian": big}
    sent = SimpleNamespace(encoding=encoding, data=bytes(length), **fields)
    for decode, shape in ((decode_image, (height, width, 3)), (decode_depth, (height, width))):
        try:
            assert decode(sent).shape == shape
            assert step >= width > 0 and length >= height * step > 0
        except SpinoError as error:
            assert repr(encoding) in str(error)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"step": 1280}, "step of 1280 where a row takes 2560"),
        ({"step": 0}, "step of 0"),
        ({"data": bytes(5000)}, "less data"),
        ({"height": 2**31}, "must have from 1 to"),
        ({"encoding": "h264"}, "unknown encoding"),
    ],
)
def test_the_cause_is_named(change, cause):
    sent = message("16UC1", np.zeros((2, 1280), np.uint16))
    with pytest.raises(SpinoError, match=cause):
        decode_image(SimpleNamespace(**vars(sent) | change))


@pytest.mark.parametrize(("suffix", "bits"), [(".jpg", 8), (".png", 8), (".png", 16)])
def test_compressed(suffix, bits):
    rgb = scene(0).frame.rgb
    data = cv2.imencode(suffix, widen(rgb[..., ::-1], bits))[1].tobytes()
    assert np.abs(decode_compressed(data).astype(int) - rgb).mean() < 8
    for damaged in (b"", data[:10], data[: len(data) // 2], data[1:]):
        with pytest.raises(SpinoError, match="not a whole JPEG or PNG"):
            decode_compressed(damaged)


def test_a_bayer_png_gets_its_colours():
    mosaic = np.tile(np.array([[200, 90], [90, 10]], np.uint8), (4, 4))
    data = cv2.imencode(".png", mosaic)[1].tobytes()
    assert (decode_compressed(data, "bayer_rggb8; png compressed ") == (200, 90, 10)).all()


@given(paddings, orders)
def test_depth_is_in_metres(padding, big):
    millimetres = message("16UC1", np.array([[0, 1500]], np.uint16), padding, big)
    metres = message("32FC1", np.array([[0, 1.5]], np.float32), padding, big)
    for sent in (millimetres, metres):
        assert decode_depth(sent)[0].tolist() == pytest.approx([0, 1.5])
