"""What the headers of H.264 and H.265 tell: the codec, keyframes, and frames that are missing."""

import re
from contextlib import suppress

START_CODE = re.compile(b"\0\0\1")
HEADER_BYTES = 512  # hold all that is read of a unit, with the longest scaling lists
H265_PARAMETERS = b"\x40\x01"
H264_IDR, H264_PARAMETERS = 5, 7
SLICES = {"h264": range(1, 6), "hevc": range(32)}
KEYFRAMES = {"h264": range(5, 6), "hevc": range(16, 22)}
HIGH_PROFILES = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}


def is_annex_b(data: bytes) -> bool:
    return data.startswith((b"\0\0\1", b"\0\0\0\1"))


def unit_headers(packet: bytes) -> list[bytes]:
    """The first bytes of each NAL unit."""
    starts = (found.end() for found in START_CODE.finditer(packet))
    return [packet[start : start + HEADER_BYTES] for start in starts if start < len(packet)]


def unit_type(unit: bytes, codec: str) -> int:
    return unit[0] & 31 if codec == "h264" else unit[0] >> 1 & 63


def codec_of(units: list[bytes]) -> str | None:
    """By the parameter sets, before which nothing can be decoded. Encoders' names vary."""
    if any(unit.startswith(H265_PARAMETERS) for unit in units):
        return "hevc"
    return "h264" if any(unit_type(unit, "h264") == H264_PARAMETERS for unit in units) else None


class FrameNumbers:
    """Follows H.264's `frame_num`, since FFmpeg paints over a missing frame without a word."""

    def __init__(self) -> None:
        self._width, self._planes = 0, False
        self._last: int | None = None

    def skips(self, units: list[bytes]) -> bool:
        """Whether a frame that others build on is missing before this packet."""
        skipped = False
        for unit in units:
            with suppress(ValueError):  # a damaged unit is the decoder's to find
                kind = unit_type(unit, "h264")
                if kind == H264_PARAMETERS:
                    self._read_parameters(_Bits(unit))
                elif kind in (1, H264_IDR) and self._width:
                    number = self._read_number(_Bits(unit))
                    if kind != H264_IDR and self._last is not None:
                        skipped |= (number - self._last) % (1 << self._width) > 1
                    is_reference = unit[0] >> 5
                    self._last = number if is_reference else number - 1
        return skipped

    def _read_parameters(self, bits: "_Bits") -> None:
        """Section 7.3.2.1.1 of the standard, up to log2_max_frame_num_minus4."""
        profile, _constraints_and_level, _id = bits.fixed(8), bits.fixed(16), bits.golomb()
        self._planes = False
        if profile in HIGH_PROFILES:
            full_chroma = bits.golomb() == 3
            self._planes = full_chroma and bool(bits.fixed(1))
            _luma_depth, _chroma_depth, _bypass = bits.golomb(), bits.golomb(), bits.fixed(1)
            for number in range((12 if full_chroma else 8) * bits.fixed(1)):
                scale = 8
                for _ in range((16 if number < 6 else 64) * bits.fixed(1)):
                    code = bits.golomb()
                    if not (scale := (scale + (code + 1) // 2 * (1 if code % 2 else -1)) % 256):
                        break
        self._width = min(bits.golomb(), 12) + 4

    def _read_number(self, bits: "_Bits") -> int:
        """Section 7.3.3."""
        _first_block, _slice_type, _parameters = bits.golomb(), bits.golomb(), bits.golomb()
        if self._planes:
            bits.fixed(2)
        return bits.fixed(self._width)


class _Bits:
    """Reads a unit from after its type. Past the end, it raises ValueError."""

    def __init__(self, unit: bytes) -> None:
        payload = unit[1:].replace(b"\0\0\3", b"\0\0")
        self._left = f"{int.from_bytes(payload, 'big'):0{8 * len(payload)}b}"

    def fixed(self, count: int) -> int:
        taken, self._left = self._left[:count], self._left[count:]
        return int(taken, 2)

    def golomb(self) -> int:
        return self.fixed(2 * self._left.index("1") + 1) - 1
