"""DINO (Caron et al. 2021): a student matches its own moving average. No local views."""

import copy
import math

import torch
from lightly.loss import DINOLoss
from lightly.models.modules import DINOProjectionHead
from lightly.models.utils import update_momentum

from coldstart.encoders.layers import Top
from coldstart.pretraining.objective import Batch, Objective, Outcome, everyone
from coldstart.pretraining.schedule import Schedule

OUTPUTS = 2048


class DINO(Objective):
    def __init__(self, top: Top, schedule: Schedule) -> None:
        super().__init__(top)
        self.head, self.teacher_head = (
            DINOProjectionHead(top.summary_width, 512, 64, OUTPUTS, batch_norm=True) for _ in "st"
        )
        self.teacher_head.load_state_dict(self.head.state_dict())
        self.teacher_head.requires_grad_(False)
        self.teacher = copy.deepcopy(top).requires_grad_(False)
        self.loss = DINOLoss(OUTPUTS, warmup_teacher_temp_epochs=0)
        # At DINO's 0.996, the teacher of a short run would never move.
        self._lag = min(max(0.004, 10 / schedule.steps), 0.5)

    def forward(self, batch: Batch) -> Outcome:
        hidden = batch.two_views()
        with torch.no_grad():
            targets = self.teacher_head(everyone(self.teacher(hidden).summary)).float()
        summary = everyone(self.top(hidden).summary)
        outputs = self.head(summary).float()
        loss = self.loss([targets[0::2], targets[1::2]], [outputs[0::2], outputs[1::2]])
        return Outcome(loss, (summary, outputs))

    def after_step(self, progress: float) -> None:
        momentum = 1 - self._lag * (1 + math.cos(math.pi * progress)) / 2
        update_momentum(self.top, self.teacher, momentum)
        update_momentum(self.head, self.teacher_head, momentum)
