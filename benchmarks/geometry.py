"""The errors of the outputs in metres, on rendered scenes whose geometry is known.

    python benchmarks/geometry.py [SCENES]

The masks are true, at the resolution of `street`'s maps, so the errors are the geometry's alone.
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "test"))

from render_kit import LENSES, camera_matrix, edge_errors, first_contact, random_view, render, spilt

from spino_ros import find_free_space, locate_objects

from kit import LABELS

SPILLS = None, (1, 0), (-1, 0), (0, 1)


def measure(lens, seed: int, errors: dict[str, list[float]]) -> None:
    pose, solids = random_view(seed)
    (truth, depth), centre = render(lens, pose, solids), solids[0].centre
    optical = (np.linalg.inv(camera_matrix(pose)) @ [*centre, 1])[:3]
    for name, masks in {"": [truth], ", spilt": [spilt(truth, s) for s in SPILLS]}.items():
        for found in masks:
            for known, given, wanted in (("", pose, centre), (", no pose", None, optical)):
                (one,) = locate_objects(found, lens, given, depth, 12)
                error = 100 * np.linalg.norm(one.position - wanted)
                errors[f"Position with depth{name}{known} (cm)"].append(error)
    (one,), contact = locate_objects(truth, lens, pose, None, 12), first_contact(solids[0])
    error = np.linalg.norm(one.position[:2] - contact) / np.linalg.norm(contact)
    errors["Position without depth (%)"].append(100 * error)
    for name, given in (("with", depth), ("without", None)):
        space = find_free_space(truth, LABELS, ["grass"], lens, pose, given)
        shares, behind = edge_errors(space, solids)
        errors[f"Edge of the ground {name} depth (%)"].extend(100 * shares)
        errors[f"Free cells behind an obstacle {name} depth"].append(behind)


if __name__ == "__main__":
    for name, lens in LENSES.items():
        errors: dict[str, list[float]] = defaultdict(list)
        for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 60):
            measure(lens, seed, errors)
        print(f"{name}: median, 95th percentile, worst")
        for what, values in errors.items():
            print(f"    {what:48}", *(f"{v:6.1f}" for v in np.percentile(values, [50, 95, 100])))
