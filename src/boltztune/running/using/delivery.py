"""Handing a task's answers to their outputs, and telling the user how far it has come."""

import re
import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from boltztune._errors import BoltztuneWarning
from boltztune.files.copies import Copy
from boltztune.files.writing import TableWriter, suffix_of
from boltztune.running.progress import Display
from boltztune.running.using.scoring import Score, put_by, ranked_answers, ranking_of, scores_in
from boltztune.running.using.task import Answer, Frame, Picture, Task

_BYTES_IN_MEMORY = 2**22


class FileOutput(TableWriter):
    """``joins_parts`` if the answers are of several files, each of which has its own header."""

    def __init__(self, path: Path, *replaces: Any, joins_parts: bool = False) -> None:
        super().__init__(path, *replaces)
        self._joins_parts, self.has_converted = joins_parts, False

    def take(self, result: Copy | Frame | Picture) -> None:
        if isinstance(result, Picture):
            from boltztune.files.pictures import write_picture  # Pillow is slow to import

            write_picture(*result, self._path)
        elif isinstance(result, Frame):
            self.add(result.rows, **result.settings)
        elif result.goes_back(suffix := suffix_of(self._path)) and not self._joins_parts:
            self.add_bytes(result.own_file())
        else:
            self.has_converted = result.could_go_back and not self._joins_parts
            self.take(Frame(*result.as_table(suffix)))


@dataclass
class Account:
    """What the answers have had to say. Of messages that differ only in numbers, the first."""

    tally: Counter[Any] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add(self, tally: Counter[Any], notes: Iterable[str], warned: Iterable[str]) -> list[str]:
        """Return the notes that are new."""
        self.tally.update(tally)
        n_before = len(self.notes)
        for known, messages in (self.notes, notes), (self.warnings, warned):
            kinds = set(map(_kind_of, known))
            known += [x for x in dict.fromkeys(messages) if _kind_of(x) not in kinds]
        return self.notes[n_before:]

    def warn(self) -> None:
        for message in self.warnings:
            warnings.warn(message, BoltztuneWarning, stacklevel=4)


def _kind_of(message: str) -> str:
    return re.sub(r"\b\d[\d,.]*", "", message.rpartition("and maybe more: ")[2])


def deliver(answers: Iterable[Answer], outputs: Sequence[Any]) -> None:
    """No file is replaced unless every answer has come."""
    with ExitStack() as stack:
        for output in reversed(outputs):
            stack.enter_context(output)
        for answer in answers:
            for output, result in zip(outputs, answer.results, strict=True):
                output.take(result)
            del answer, result  # or two pieces would be in memory at once


def answer_file(
    task: Task, data: Any, outputs: Sequence[Any], display: Display, note: Callable[[str], None]
) -> Counter[Any]:
    """Return the tally. ``note`` is told how the file was read."""
    account = Account()

    def watched(data: Any, own: Task = task) -> Iterator[Answer]:
        display.step(own.step)
        share = 0.0
        for number, answer in enumerate(replace(own, on_progress=display.counter()).answers(data)):
            for text in account.add(answer.tally, answer.notes, answer.warnings):
                note(text)
            if number == 0 and answer.share < 1:
                display.start(0, None, 1)
            if number or answer.share < 1:
                display.advance(answer.tally["rows"], answer.share - share)
            share = answer.share
            yield answer
            del answer

    if isinstance(task, Score):
        ranked = reference_ranking(task, watched)
        account.tally.clear()
        with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
            scores = put_by(watched(data), file)
            display.step("Ranking the rows")
            deliver(ranked_answers(file, ranking_of(scores) if ranked is None else ranked), outputs)
    else:
        deliver(watched(data), outputs)
    account.warn()
    return account.tally


def reference_ranking(task: Score, answers: Callable[..., Iterable[Answer]]) -> np.ndarray | None:
    if task.reference is None:
        return None
    plain = replace(task, scorer=replace(task.scorer, explains=False))
    return ranking_of(list(map(scores_in, answers(task.reference, plain))))
