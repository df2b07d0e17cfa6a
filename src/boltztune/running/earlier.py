"""What a folder holds already, as far as that decides how a call's searches are made."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from boltztune._files import StrPath
from boltztune._folder import STUDY_FILE
from boltztune.results.reading import StoredStudy
from boltztune.results.records import DataSummary, as_stored
from boltztune.search.first_release import as_released
from boltztune.search.setups import Setup
from boltztune.search.task import Task


class EarlierWork(NamedTuple):
    """Empty for a new folder. Whether it fits the call is for the store to say."""

    settings: Mapping[str, Any] = {}
    is_of_first_release: bool = False
    names_by_checksum: Mapping[str, str] = {}
    setup: Setup | None = None  # of a tune's one search

    @classmethod
    def of(cls, out: StrPath | None) -> "EarlierWork":
        if out is None or not Path(out, STUDY_FILE).is_file():
            return cls()
        with StoredStudy(out) as folder:
            if not folder.has_results():
                return cls()
            names = {data.checksum: data.name for data in folder.data_summaries()}
            fields = folder.setup(folder.searches().index[0]) if folder.mode == "tune" else None
            setup = Setup.from_dict(fields) if fields else None
            return cls(folder.settings, folder.revision == 1, names, setup)

    def setup_for(self, task: Task, data: DataSummary) -> Setup | None:
        """Return the stored setup, unless it was made for another task or other data."""
        is_same_task = as_stored(task.settings).items() <= self.settings.items()
        return self.setup if is_same_task and data.is_among(self.names_by_checksum) else None

    def restate(self, task: Task) -> Task:
        """Return the task with the meaning that its defaults had when the folder was begun."""
        return as_released(task, self.settings) if self.is_of_first_release else task
