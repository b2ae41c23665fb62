"""The pictures of an export that CVAT made of a video, and without its frames."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath

from spino_ros.core.errors import SpinoError, short_list
from spino_ros.data.images import write_image
from spino_ros.data.intensity import IntensityRange
from spino_ros.labelling.formats.shapes import AnnotationFile
from spino_ros.system.progress import progress

FRAME = re.compile(r"frame_\d{6,}(\.\w+)?")


def of_video(label_file: AnnotationFile) -> bool:
    """Whether all of its frames are named as CVAT names a video's."""
    names = [PurePosixPath(annotation.image).name for annotation in label_file.annotations]
    return bool(names) and all(map(FRAME.fullmatch, names))


def with_frames(
    label_file: AnnotationFile, videos: Sequence[Path], scratch: Path
) -> AnnotationFile:
    """Saves its frames in `scratch`, from the one video that it may label."""
    names = [PurePosixPath(annotation.image) for annotation in label_file.annotations]
    numbers = [int(name.stem.removeprefix("frame_")) for name in names]
    if len(label_file.videos) > 1 or len({name.parent for name in names}) > 1:
        raise SpinoError(f"{label_file.file} labels several videos: export each task alone.")
    if len(videos) > 1:
        raise SpinoError(
            f"{label_file.file} may label any of {short_list([video.name for video in videos])}: "
            "name one with `spino import --images VIDEO`."
        )
    files = _extract(videos[0], {*numbers}, scratch)
    annotations = zip(label_file.annotations, numbers, strict=True)
    return replace(label_file, annotations=[replace(a, picture=files[n]) for a, n in annotations])


def _extract(video: Path, numbers: set[int], scratch: Path) -> dict[int, Path]:
    """Named as the video's frames are in every other command."""
    from spino_ros.data.video import read_video  # FFmpeg is large, and only videos need it

    files, intensity, count = {}, IntensityRange(), max(numbers) + 1
    frames = islice(read_video(video, square_pixels=False), count)  # as CVAT shows them
    for number, (decode, _) in enumerate(progress(frames, "Reading the video", count)):
        if number in numbers:
            files[number] = scratch / f"{video.stem}-{number:06d}.png"
            write_image(files[number], decode(intensity))
    if len(files) < len(numbers):
        raise SpinoError(
            f"{video} ends before the labelled frame {count - 1}: give the video that was labelled."
        )
    return files
