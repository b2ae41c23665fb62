"""The few-shot decoder, which finds classes that it knows only from a summary of examples.

A summary has one row for each question that a token is asked, by a dot product: a linear
classifier, the class's prototype, how much of each known class it took up, and then exemplars
of the class and of its surroundings.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

EXEMPLARS, NEGATIVES = 8, 512
ROWS = 3 + 2 * EXEMPLARS
CUES, WIDTH = 5, 8
REACHES = 3, 7  # tokens
UPSAMPLING = 4  # cells of the answer along a token's side
EVEN, STEEPNESS = 0.38, 12.0  # where the classifier alone is undecided, and how fast that ends
MAX_CORRECTION = 2.0  # a free one fits the known classes, and fails on others
MASKED_LOGIT = 100.0


def token_descriptors(features: Tensor, logits: Tensor) -> Tensor:
    """(b, channels, rows, columns): each token's direction, and its known classes' shares."""
    return torch.cat([F.normalize(features.float()), logits.float().softmax(1)], 1)


def match_summaries(tokens: Tensor, summaries: Tensor) -> Tensor:
    """One frame's (channels, rows, columns) and (n, ROWS, channels) to (n, CUES, rows, columns)."""
    answers = summaries.flatten(0, 1) @ tokens.flatten(1)
    first, inside, outside = answers.reshape(-1, ROWS, *tokens.shape[1:]).split(
        [3, EXEMPLARS, EXEMPLARS], 1
    )
    return torch.cat([first, inside.amax(1, keepdim=True), outside.amax(1, keepdim=True)], 1)


class Decoder(nn.Module):
    """Corrects the classifier from the other cues, at several reaches and over the whole frame."""

    negative_bank: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        # Typical directions in the recording, which a new class is taught not to take.
        self.register_buffer("negative_bank", torch.zeros(NEGATIVES, width))
        self.read = nn.Conv2d(CUES * (len(REACHES) + 2), WIDTH, 1)
        self.answer = nn.Conv2d(WIDTH, 1, 1)
        for values in self.answer.parameters():
            nn.init.zeros_(values)

    def forward(self, cues: Tensor) -> Tensor:
        """(n, CUES, rows, columns) to the logits (n, FINER * rows, FINER * columns)."""
        cues = STEEPNESS * (cues - EVEN)
        around = [
            F.avg_pool2d(cues, side, 1, side // 2, count_include_pad=False) for side in REACHES
        ]
        whole = cues.amax((2, 3), keepdim=True).expand_as(cues)
        state = self.read(torch.cat([cues, *around, whole], 1) / 4).relu()
        logits = cues[:, :1] + MAX_CORRECTION * (self.answer(state) / MAX_CORRECTION).tanh()
        return F.interpolate(logits.float(), None, UPSAMPLING, "bilinear")[:, 0]

    def likeliest(self, tokens: Tensor, summaries: Tensor) -> tuple[Tensor, Tensor]:
        """Maps of the best summary's index, and its probability up to 255. Zeros are no class."""
        empty = (summaries[:, 0].abs().amax(1) == 0).float()
        logits = self(match_summaries(tokens, summaries)) - MASKED_LOGIT * empty[:, None, None]
        return logits.argmax(0).float(), (logits.amax(0).sigmoid() * 255).round()
