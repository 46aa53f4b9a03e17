"""One picture of a project. Routes, the dashboard and the export read nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from coldstart_ls.job.supply import JobStatus
from coldstart_ls.planning.classifier import Classifier, PreAnnotation
from coldstart_ls.planning.facts import Tally
from coldstart_ls.reading.form import Form
from coldstart_ls.reading.labels import Labels
from coldstart_ls.reading.tasks import Tasks
from coldstart_ls.store import ProjectStore


@dataclass(frozen=True)
class Holder:
    task: int
    who: str
    minutes: int
    keeps_place: bool


@dataclass(frozen=True)
class ProjectView:
    id: int
    title: str = ""
    store: ProjectStore | None = None
    """None until the project has been read and its stream follows the plan."""
    form: Form = field(default_factory=Form)
    tasks: Tasks = field(default_factory=Tasks)
    labels: Labels = field(default_factory=Labels)
    classifier: Classifier = field(default_factory=Classifier)
    tally: Tally = field(default_factory=Tally)
    prefill: str = "always"
    order: Sequence[int] = ()
    holders: Sequence[Holder] = ()
    audit: frozenset[int] = frozenset()
    is_published: bool = False
    """Every remaining image has this classifier's pre-annotation."""
    known_settings: Sequence[Any] = ()
    """As typed: those that Label Studio last gave, and any that it is saving."""
    job: JobStatus = field(default_factory=JobStatus)
    left_out: Mapping[int, str] = field(default_factory=dict)
    """Why each of these tasks has no features."""
    problems: Sequence[str] = ()
    failure: str = ""
    """Why the loop cannot go on just now."""

    @property
    def is_ready(self) -> bool:
        return self.store is not None

    def pre_annotations(self, tasks: Sequence[int]) -> dict[int, PreAnnotation]:
        """As annotators see them. A suggestion would bias an audit's labels, so it gets none."""
        shown = [task for task in tasks if task not in self.audit]
        return self.classifier.pre_annotations(shown, self.prefill)
