"""The task of score. A percentile needs every row's score, so the answers wait in a file."""

import pickle
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from boltztune.files.pieces import Piece
from boltztune.models.outliers import Scorer, percentiles
from boltztune.running.using.task import Answer, Frame, Task


@dataclass(kw_only=True)
class Score(Task):
    scorer: Scorer
    reference: str | None

    step = "Scoring the rows"

    def answer(self, piece: Piece, first_place: int) -> Answer:
        scores = self.scorer.table(piece.table.values, self.counter_for(piece), self.n_jobs)
        tally = Counter(scored=scores["score"].count(), sum=scores["score"].sum())
        frame = self.identified(scores.astype({"score": "float32"}), piece.table)
        return Answer([Frame(frame, {"first": frame.shape[1] - scores.shape[1]})], tally)

    def summary(self, tally: Counter[Any]) -> tuple[dict[str, Any], list[str]]:
        mean, facts = tally["sum"] / (tally["scored"] or np.nan), self.scorer.facts
        error = " ± {stderr:.2g} from log Z ({method})".format(**facts) if facts else ""
        error += "" if facts.get("is_trusted", True) else ", which is not trusted"
        note = f"Mean score ({self.scorer.measure}): {mean:.5g}{error}. Low rows are unusual."
        return {"measure": self.scorer.measure, "mean_score": mean, **facts}, [note]


def put_by(answers: Iterable[Answer], file: IO[bytes]) -> list[np.ndarray]:
    """Store the answers, and return their scores."""
    scores = []
    for answer in answers:
        pickle.dump(answer, file)
        scores.append(scores_in(answer))
    return scores


def scores_in(answer: Answer) -> np.ndarray:
    frame: Any = answer.results[0]
    return np.array(frame.rows.iloc[:, frame.settings["first"]])


def ranking_of(scores: list[np.ndarray]) -> np.ndarray:
    """Sort the scores. The list is emptied on the way, so that they are not held twice."""
    ranked, end = np.empty(sum(map(len, scores)), np.float32), 0
    while scores:
        own = (own := scores.pop())[~np.isnan(own)]
        ranked[end : (end := end + len(own))] = own
    ranked[:end].sort()
    return ranked[:end]


def ranked_answers(file: IO[bytes], ranked: np.ndarray) -> Iterator[Answer]:
    """Yield the answers that this very run has put by, with their percentiles."""
    end = file.seek(0, 2)
    file.seek(0)
    while file.tell() < end:
        answer = pickle.load(file)
        rows, settings = answer.results[0]
        shares = percentiles(scores_in(answer), ranked).astype(np.float32)
        rows.isetitem(settings["first"] + 1, shares)
        yield answer._replace(results=[Frame(rows, {})])
