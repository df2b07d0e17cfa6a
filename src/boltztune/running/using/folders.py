"""Answering each part of a folder with a file of its own, here or on the workers of a cluster.

Workers read and write the parts themselves, so all must see the folders under the same paths. They
write beside the output, which changes only once every part has been answered.
"""

import shutil
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from boltztune._errors import InputError
from boltztune._outputs import InTheWay, check_output, replacing, scratch_folder
from boltztune.files.pieces import parts_in
from boltztune.files.writing import suffix_of
from boltztune.running.cluster import on_dask
from boltztune.running.progress import Display
from boltztune.running.using.delivery import Account, FileOutput, deliver, reference_ranking
from boltztune.running.using.scoring import Score, put_by, ranked_answers, ranking_of
from boltztune.running.using.task import Answer, Task
from boltztune.search.workers import Workers, wait_for_any


class _Done(NamedTuple):
    account: Account
    files: list[Path]
    scores: list[np.ndarray]


def answer_folder(
    task: Task,
    parts: Mapping[str, Any],
    outs: Sequence[Path],
    scheduler: Any,
    display: Display,
    note: Callable[[str], None],
) -> Counter[Any]:
    """Return the tally. ``parts`` has the data for each name in the folders ``outs``."""
    for out in outs:
        _check_folder(out, parts)
    account = Account()
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder(outs[0].resolve().parent))
        workers = Workers(task)
        if scheduler is not None:  # a worker has a thread for each core that it may use
            workers = stack.enter_context(on_dask(replace(task, n_jobs=1), scheduler, note))
        display.step(task.step)
        calls = {x: partial(_answer_part, x, data, scratch, len(outs)) for x, data in parts.items()}
        done = _run(workers, calls, display)
        for name in parts:
            own = done[name].account
            notes = (text.partition(": ")[2] for text in own.notes)
            for text in account.add(own.tally, notes, own.warnings):
                note(f"{name}: {text}")
        if isinstance(task, Score):
            ranked = reference_ranking(task, lambda data, own: own.answers(data))
            if ranked is None:
                ranked = ranking_of([x for name in parts for x in _emptied(done[name].scores)])
            np.save(scratch / "ranked.npy", ranked)
            calls = {x: partial(_rank_part, x, done[x].files[0], scratch) for x in parts}
            done = _run(workers, calls, display)
        for name in parts:
            for out, file in zip(outs, done[name].files, strict=True):
                with replacing(out / name) as target:
                    shutil.move(file, target)
    account.warn()
    return account.tally


def _emptied(items: list[np.ndarray]) -> Iterator[np.ndarray]:
    while items:
        yield items.pop()


def _check_folder(out: Path, names: Iterable[str]) -> None:
    if out.is_file():
        raise InTheWay(f"{out} is a file. The parts need a folder.")
    if others := set(parts_in(out)) - {out / name for name in names}:
        raise InTheWay(f"{min(others)} would pass for one of the parts. Choose another folder.")
    for name in names:
        check_output(out / name)


def _run(workers: Workers, calls: Mapping[str, Any], display: Display) -> dict[str, _Done]:
    waiting, running, done = list(calls), dict[Any, str](), {}
    display.start(0, None, len(calls))
    while waiting or running:
        while waiting and len(running) < workers.capacity():
            running[workers.submit(calls[waiting[0]])] = waiting[0]
            del waiting[0]
        future = wait_for_any(list(running))
        done[running.pop(future)] = own = workers.result(future)
        display.advance(own.account.tally["rows"], 1)
    return done


def _answer_part(name: str, data: Any, scratch: Path, n_outputs: int, task: Task) -> _Done:
    if not scratch.is_dir():
        raise InputError(
            f"A worker cannot see {scratch.parent}. Choose folders that all machines share."
        )
    task, account = replace(task, suffixes=[suffix_of(name)] * n_outputs), Account()

    def counted() -> Iterator[Answer]:
        for answer in task.answers(data, name):
            account.add(answer.tally, answer.notes, answer.warnings)
            yield answer

    if not isinstance(task, Score):
        return _Done(account, _written(counted(), name, scratch, n_outputs), [])
    with (waiting := scratch / uuid.uuid4().hex).open("wb") as file:
        return _Done(account, [waiting], put_by(counted(), file))


def _rank_part(name: str, waiting: Path, scratch: Path, _: Task) -> _Done:
    with waiting.open("rb") as file:
        answers = ranked_answers(file, np.load(scratch / "ranked.npy", mmap_mode="r"))
        return _Done(Account(), _written(answers, name, scratch, 1), [])


def _written(answers: Iterable[Answer], name: str, scratch: Path, n_outputs: int) -> list[Path]:
    """Each attempt has folders of its own, since a worker that seems lost may still be writing."""
    files = [scratch / uuid.uuid4().hex / Path(name).name for _ in range(n_outputs)]
    for file in files:
        file.parent.mkdir()
    deliver(answers, [FileOutput(Path(name), lambda _, x=x: nullcontext(x)) for x in files])
    return files
