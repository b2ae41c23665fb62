"""The student's fusion, in operators that every backend has, with no shape that depends on data."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from spino_ros.core.card import ALWAYS_KEPT, ModelCard
from spino_ros.core.labels import VOID

INSTANCE_CHANNELS = 4
OFFSET_UNIT = 8.0  # cells
SAME_THING, REACH = 0.5, 1.5  # distances from a centre, in sides of its thing
FAR = 1e9


def split_heads(outputs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Class logits (b, c, h, w), centre logits, offsets (b, 2, h, w), and the log of the side."""
    logits, centre, offset, side = outputs.split([outputs.shape[1] - INSTANCE_CHANNELS, 1, 2, 1], 1)
    return logits, centre[:, 0] - 3, offset * OFFSET_UNIT, side[:, 0] + 2


class Fusion(nn.Module):
    """The heads' outputs (1, n, h, w) to maps (2h, 2w) of class, instance and confidence.

    All of it is float32: squared distances overflow half precision.
    """

    things: Tensor
    thing_labels: Tensor
    least: Tensor
    outranks: Tensor
    slots: Tensor

    def __init__(self, card: ModelCard, sided: bool = True) -> None:
        """Without `sided` heads, every peak is a centre, and reaches any distance."""
        super().__init__()
        self.sided = sided
        self.limits, self.named = card.thresholds, len(card.labels)
        self.temperature = card.architecture.temperature
        self.centres = card.architecture.centres
        self.register_buffer("things", torch.tensor(card.things).float())
        labels = [label for label, is_thing in enumerate(card.things) if is_thing]
        self.register_buffer("thing_labels", torch.tensor(labels or [0]))  # no axis may be empty
        self.register_buffer("least", torch.tensor(card.min_areas()))
        self.register_buffer("outranks", torch.ones(self.centres, self.centres).triu(1) * sided)
        # One slot for each centre, and one for each class's pixels that point at no centre.
        self.register_buffer("slots", torch.arange(self.centres + len(card.things)))

    def forward(self, outputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, centre, offset, log_side = split_heads(outputs)
        probability = self.probability(logits)
        return self.paint(probability, self.assign(probability, centre, offset, log_side))

    def paint(self, probability: Tensor, slot: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        slot_label, slot_instance = self.vote(probability, slot)

        confidence, label = (
            best[0, 0] for best in F.interpolate(probability, None, 2, "bilinear").topk(1, 1)
        )
        is_thing = self.things[label]
        fused = torch.where(is_thing > 0, _doubled(slot_label[slot]), label.float())
        if len(self.things) > self.named:
            fused = torch.where(label < self.named, fused, VOID)
        return fused, _doubled(slot_instance[slot]) * is_thing, (confidence * 255).round()

    def probability(self, logits: Tensor) -> Tensor:
        """It is zero for stuff that is only a faint speck, whose pixels the runner-up takes."""
        probability = (logits / self.temperature).softmax(1)
        wins = (probability >= probability.amax(1, keepdim=True)).float()
        area, mass = wins.mean((2, 3)), (wins * probability).mean((2, 3))
        credible = (area >= self.least) & (mass >= self.limits.stuff_score * area)
        keep = credible | (area >= ALWAYS_KEPT * self.limits.stuff_area) | (self.things > 0)
        return probability * keep.float()[..., None, None]

    def assign(
        self, probability: Tensor, centre: Tensor, offset: Tensor, log_side: Tensor
    ) -> Tensor:
        """(h, w): the slot of the centre that each cell points at."""
        height, width = centre.shape[1:]
        rows = torch.arange(height, device=centre.device).float()[:, None]
        columns = torch.arange(width, device=centre.device).float()
        ys, xs = (offset[0, 0] + rows).flatten(), (offset[0, 1] + columns).flatten()

        peaks = (centre >= F.max_pool2d(centre[None], 3, 1, 1)[0]).float() * centre.sigmoid()
        strength, where = (best[0] for best in peaks.flatten(1).topk(self.centres))
        y, x = ys[where][:, None], xs[where][:, None]
        side = log_side.flatten()[where].clamp(max=8).exp()[:, None]
        # A large thing raises several peaks, which point at the same place.
        near = _squared(y - y.T, x - x.T) < (SAME_THING * side).square()
        rivals = (near.float() * self.outranks).sum(0)
        refused = ((strength < self.limits.split) | (rivals > 0)).float()[:, None]

        # The nearest centre is found once for each 2x2 block, and a cell looks up where it points.
        down, across = (rows[::2].T + 0.5 - y).square(), (columns[::2] + 0.5 - x).square()
        blocks = (-(down + refused * FAR)[:, :, None] - across[:, None]).argmax(0)
        row = ((ys + 0.5) / 2).clamp(min=0).minimum(rows[-1] / 2).long()
        column = ((xs + 0.5) / 2).clamp(min=0).minimum(columns[-1:] / 2).long()
        nearest = blocks[row, column]
        distance = _squared(ys - y[:, 0][nearest], xs - (x + refused * FAR)[:, 0][nearest])
        reach = (side[:, 0] * REACH + 2).square()[nearest] if self.sided else FAR / 2
        slot = torch.where(distance < reach, nearest, self.leftover(probability).flatten())
        return slot.reshape(height, width)

    def leftover(self, probability: Tensor) -> Tensor:
        """(h, w): the slot of a cell that belongs to no centre."""
        return (probability[0] * self.things[:, None, None]).argmax(0) + self.centres

    def vote(self, probability: Tensor, slot: Tensor) -> tuple[Tensor, Tensor]:
        """Each slot's class, by majority, and its instance id. Small or doubtful ones are void."""
        cells = probability[0].flatten(1)
        ballots = cells[self.thing_labels] * self.things[self.thing_labels, None]
        voters = (ballots.amax(0) >= cells.amax(0)).float()
        tally = self._sums(torch.cat([ballots * voters, voters[None]]), slot) / cells.shape[1]
        votes, area = tally[:, :-1], tally[:, -1]
        votes, label = votes.amax(1), self.thing_labels[votes.argmax(1)]
        limits = self.limits
        credible = (area > self.least[label]) & (votes >= limits.thing_score * area)
        keep = (credible | (area > ALWAYS_KEPT * limits.thing_area)).float()
        return label.float() * keep + VOID * (1 - keep), (self.slots + 1).float() * keep

    def _sums(self, values: Tensor, slot: Tensor) -> Tensor:
        """(slots, n): the sums of `values` (n, cells) over each slot's cells, without a scatter.

        A slot is matched digit by digit, which takes far fewer rows than one for each slot.
        """
        base = max(1, round(math.sqrt(len(self.slots) / len(values))))
        high = self.slots[::base, None] == (self.slots // base * base)[slot.flatten()]
        low = self.slots[:base, None] == (self.slots % base)[slot.flatten()]
        sums = high.float() @ (low.float()[:, None] * values).flatten(0, 1).T
        return sums.reshape(-1, len(values))[: len(self.slots)]


def _doubled(cells: Tensor) -> Tensor:
    """Not a resize: OpenVINO takes all that leads up to one to bf16, which cannot count to 257."""
    columns = torch.stack([cells, cells], 2).flatten(1)
    return torch.stack([columns, columns], 1).flatten(0, 1)


def _squared(down: Tensor, across: Tensor) -> Tensor:
    return down * down + across * across
