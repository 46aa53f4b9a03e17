"""SimCLR (Chen et al. 2020): two views of an image attract, and all other views repel."""

from lightly.loss import NTXentLoss
from lightly.models.modules import SimCLRProjectionHead

from coldstart.encoders.layers import Top
from coldstart.pretraining.objective import Batch, Objective, Outcome, everyone
from coldstart.pretraining.schedule import Schedule


class SimCLR(Objective):
    def __init__(self, top: Top, schedule: Schedule) -> None:
        super().__init__(top)
        self.head = SimCLRProjectionHead(top.summary_width, 512, 128)
        self.loss = NTXentLoss(temperature=schedule.temperature)

    def forward(self, batch: Batch) -> Outcome:
        summary = everyone(self.top(batch.two_views()).summary)
        outputs = self.head(summary).float()
        return Outcome(self.loss(outputs[0::2], outputs[1::2]), (summary, outputs))
