"""SwAV (Caron et al. 2020): each view predicts the other's balanced cluster assignment."""

from lightly.loss import SwaVLoss
from lightly.models.modules import SwaVProjectionHead, SwaVPrototypes
from torch.nn import functional

from coldstart.encoders.layers import Top
from coldstart.pretraining.objective import Batch, Objective, Outcome, everyone
from coldstart.pretraining.schedule import Schedule


class SwAV(Objective):
    def __init__(self, top: Top, schedule: Schedule) -> None:
        super().__init__(top)
        self.head = SwaVProjectionHead(top.summary_width, 512, 128)
        # A batch cannot be spread evenly over more prototypes than it has images.
        self.prototypes = SwaVPrototypes(128, min(512, schedule.batch))
        self.loss = SwaVLoss(temperature=0.1)
        self.prototypes.normalize()

    def forward(self, batch: Batch) -> Outcome:
        summary = everyone(self.top(batch.two_views()).summary)
        outputs = functional.normalize(self.head(summary))
        scores = self.prototypes(outputs).float()
        return Outcome(self.loss([scores[0::2], scores[1::2]], []), (summary, outputs))

    def after_step(self, progress: float) -> None:
        self.prototypes.normalize()
