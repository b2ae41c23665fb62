"""The adapter with a semantic head and the mask head, and the student around it."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.core.card import ModelCard
from spino_ros.nets.adapter import Adapter
from spino_ros.nets.masks.head import COARSE_STRIDE, Maps, MaskHead, Proposals, unit
from spino_ros.nets.masks.selection import Selection, onto_peaks
from spino_ros.nets.student import Student

TAUGHT_SEEDS, TAUGHT_SCORE = 64, 0.2
ASKED = "seeds", "owners", "things", "cells"


class Predictions(NamedTuple):
    """What training compares with the labels."""

    logits: Tensor
    centreness: Tensor
    drafts: Proposals
    draft_masks: Tensor
    proposals: Proposals
    masks: Tensor
    """(b, n, m): their logits at the cells that were asked for."""


class MaskAdapter(Adapter):
    def __init__(self, channels: int, card: ModelCard) -> None:
        super().__init__(channels, card.architecture, (len(card.things),))
        # The finest map is narrow, and need only say where the classes of a coarser one end.
        self.coarse_classes = nn.Conv2d(card.architecture.widths[2], len(card.things), 1)
        self.mask_head = MaskHead(card.architecture.widths)

    def forward(  # type: ignore[override]
        self, image: Tensor, features: Tensor, *asked: Tensor
    ) -> Tensor | Predictions:
        """The class logits alone, unless training gives a view's `ASKED`."""
        if not asked:
            return self._classes(self.pyramid(image, features))
        (seeds, owners, things, cells), (logits, maps) = asked, self.look(image, features)
        seeds = onto_peaks(seeds, owners, things, maps.centreness)
        drafts, draft_masks, proposals = self.mask_head(maps, seeds)
        masks = proposals.at(cells, maps.embedding_at(cells))
        return Predictions(logits, maps.centreness, drafts, draft_masks, proposals, masks)

    def look(self, image: Tensor, features: Tensor) -> tuple[Tensor, Maps]:
        pyramid = self.pyramid(image, features)
        return self._classes(pyramid), self.mask_head.look(pyramid)

    def _classes(self, pyramid: list[Tensor]) -> Tensor:
        coarse = F.interpolate(self.coarse_classes(pyramid[2]), None, COARSE_STRIDE, "bilinear")
        return coarse + self.heads[0](pyramid[0])


class MaskStudent(Student):
    """Taught classes have seeds of their own, so a lesson changes nothing that was known."""

    adapter: MaskAdapter

    def __init__(self, card: ModelCard) -> None:
        super().__init__(card)
        self.known = Selection(card.architecture.centres, card.thresholds)
        limits = replace(card.thresholds, split=TAUGHT_SCORE, claim=0)
        self.taught = Selection(TAUGHT_SEEDS, limits)

    def new_adapter(self) -> nn.Module:
        return MaskAdapter(self.backbone.channels, self.card)

    def forward(self, pixels: Tensor, summaries: Tensor | None = None) -> tuple[Tensor, ...]:
        image, fusion = self.backbone.normalize(pixels), self.fusion
        logits, maps = self.adapter.look(image, features := self.backbone(image))
        probability = fusion.probability(logits.float())
        things = (probability * fusion.things[:, None, None]).sum(1, keepdim=True)
        masks = self.known_masks(maps, things)
        slot = torch.where(masks > 0, masks - 1, fusion.leftover(probability))
        outputs = self.outputs(fusion.paint(probability, slot), features)
        if summaries is None:
            return outputs
        taught, confidence = self.taught_maps(logits, features, summaries)
        wanted = F.interpolate(confidence[None, None] / 255, things.shape[2:], mode="bilinear")
        masks = self._outline(maps, wanted, self.taught).float()
        return *outputs, *(found.to(self.byte) for found in (taught, confidence, masks))

    def known_masks(self, maps: Maps, things: Tensor) -> Tensor:
        """(h, w): parts `things`, each cell's probability of one, into masks that count from 1."""
        return self._outline(maps, things, self.known)

    def _outline(self, maps: Maps, wanted: Tensor, selection: Selection) -> Tensor:
        seeds, heights = selection.seeds(maps.centreness, wanted)
        *_, proposals = self.adapter.mask_head(maps, seeds)
        best, logit = selection.claims(proposals, heights, unit(maps.embedding), wanted)
        return (best + 1) * (logit > selection.limits.claim).long()
