"""A generator from clicked labels against one from the true labels of the same frames.

    python benchmarks/labelling.py DOMAIN/shots -o CLICKED
    python benchmarks/clicked_generator.py CLICKED DOMAIN WORK

Both have the recipe's settings, without cross-validation. Run again, it resumes.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from scoring import stored_scores

from spino_ros.data.datasets.dataset import Dataset
from spino_ros.data.datasets.subset import write_subset
from spino_ros.data.sampling import even_indices
from spino_ros.recipe import Recipe
from spino_ros.system.process import reuse_memory
from spino_ros.training.fit import fit_generator
from spino_ros.training.plan import Plan

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clicked", type=Path)
    parser.add_argument("domain", type=Path, help="a folder with the datasets shots and val")
    parser.add_argument("work", type=Path)
    parser.add_argument("--share", type=float, default=1, help="of the steps and the views")
    parser.add_argument("--frames", type=int, default=1000, help="the most of val to score on")
    parser.add_argument("--no-sam", action="store_true")
    given = parser.parse_args()
    reuse_memory()
    stage = Recipe().generator.shortened(given.share)
    if given.no_sam:
        stage = replace(stage, architecture=replace(stage.architecture, outliner=None))
    val = Dataset(given.domain / "val")
    names = [val.names[index] for index in even_indices(len(val), given.frames)]
    scored, quality = write_subset(val, names, given.work / "val"), {}
    for side, labels in {"clicked": given.clicked, "true": given.domain / "shots"}.items():
        model = fit_generator(Plan(labels, Recipe(generator=stage)), given.work / side)
        scores = stored_scores(given.work / f"{side}.json", model.folder, scored)
        quality[side] = scores["PQ"]
        print(f"{side}: PQ {scores['PQ']:.1f}, mIoU {scores['mIoU']:.1f}", flush=True)
    print(f"{100 * quality['clicked'] / quality['true']:.0f}% of the PQ")
