"""What every change to a project has in common: it is noted first, so that it can be undone."""

from coldstart_ls.client import Studio
from coldstart_ls.store import ProjectStore, State


class Editor:
    def __init__(self, studio: Studio, store: ProjectStore, state: State) -> None:
        self._studio, self._id = studio, store.project_id
        self._state, self._state_file = state, store.state_file

    def _save(self) -> None:
        self._state.save(self._state_file)
