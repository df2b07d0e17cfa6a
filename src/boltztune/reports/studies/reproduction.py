"""What only the report of ``reproduce`` has: published beside measured, and the paper's claims."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from boltztune.reports import plots
from boltztune.reports.blocks import Exhibit, Export, Facts, Gallery, Picture, Section, TableBlock
from boltztune.reports.wording import plural
from boltztune.studies import claims
from boltztune.studies.historical import BEHIND_THE_LABELS
from boltztune.studies.published import TOLERANCE, with_published
from boltztune.studies.study import Cell


class Reproduction:
    def __init__(self, paper: str, protocol: str, searches: pd.DataFrame) -> None:
        self.paper, self.protocol = paper, protocol
        self._finished = searches.query("status == 'finished'")
        means = self._finished.groupby(list(Cell._fields), as_index=False, sort=False).agg(
            measured=("test_score", "mean"), baseline=("baseline_test", "mean")
        )
        self.cells = with_published(means, paper).dropna(subset="published")
        listed = [x for x in claims.CLAIMS[paper] if protocol == "historical" or not x.is_control]
        self._judged = [(claim, claims.judge(claim, self._finished)) for claim in listed]

    def lines(self) -> Iterator[str]:
        """Yield a line on each data set's matches, and then one for each claim."""
        for dataset, hits, rivals in self._matches():
            against = " ".join(
                f"{name.capitalize()} matches {theirs.sum()}; it alone {(theirs & ~hits).sum()}, "
                f"and we alone {(hits & ~theirs).sum()}."
                for name, theirs in rivals
            )
            cells = plural(len(hits), "published cell")
            yield f"On {dataset}, we match {hits.sum()} of {cells} within {TOLERANCE}. {against}"
        for claim, evidence in self._judged:
            yield f"{claim.text}: {claims.overall(evidence)} ({_grounds(claim, evidence)})."

    def exhibit(self) -> Exhibit:
        verdicts, matches = self._verdicts(), self._match_table()
        records = [{"claim": x.text, **own._asdict()} for x, found in self._judged for own in found]
        numbers = pd.DataFrame(records, columns=["claim", *claims.Evidence._fields])
        sections = [Section("The paper's claims", [verdicts])]
        if len(self.cells):
            sections.append(Section("Published beside measured", [matches, self._plots()]))
        if self.protocol == "historical":
            lead = (
                "The results keep the paper's labels. What was run for them is inferred from the "
                "history of the authors' public code, and from the fit to their tables."
            )
            facts = Facts(BEHIND_THE_LABELS[self.paper])
            sections.append(Section("What stands behind the labels", [facts], lead))
        return Exhibit(sections, {"claims": Export([verdicts, matches], numbers)})

    def _matches(self) -> Iterator[tuple[str, np.ndarray, list[claims.Matches]]]:
        for dataset, cells in self.cells.groupby("dataset", sort=False):
            ours, theirs, plain = cells[["measured", "published", "baseline"]].to_numpy().T
            yield str(dataset), claims.is_near(ours, theirs), claims.rivals(theirs, plain)

    def _verdicts(self) -> TableBlock:
        rows = [[x.text, claims.overall(found), _grounds(x, found)] for x, found in self._judged]
        note = (
            "Each difference is the first side's mean less the second's, with its 95% interval "
            f"over the paired runs. No difference means less than {TOLERANCE}. A claim holds if it "
            "does on every data set that was run. For the time, it is twice the real-valued "
            "searches' seconds less those in quaternions."
        )
        return TableBlock("Verdicts", ["Claim", "Verdict", "Difference"], rows, note, n_labels=3)

    def _match_table(self) -> TableBlock:
        rows = []
        for dataset, hits, rivals in self._matches():
            for name, theirs in rivals:
                counts = hits | True, hits, theirs, hits & ~theirs, theirs & ~hits
                rows.append([dataset, name, *(str(own.sum()) for own in counts)])
        note = (
            "Most published cells are so alike that a guess without any training matches them. "
            "Only the last two columns tell this reproduction from that guess."
        )
        header = ["Data set", "Guess", "Cells", "We match", "It matches", "We alone", "It alone"]
        return TableBlock(f"Cells matched within {TOLERANCE}", header, rows, note, n_labels=2)

    def _plots(self) -> Gallery:
        pictures = []
        for dataset, cells in self.cells.groupby("dataset", sort=False):
            axes = plots.new_axes("plots", "published")
            axes.axline((cells["published"].mean(),) * 2, slope=1, color=plots.GREY, lw=1)
            axes.scatter(cells["published"], cells["measured"], 14, plots.BLUE, alpha=0.6, lw=0)
            pictures.append(Picture(str(dataset), plots.finish(axes)))
        note = "Each dot is a cell's test error, ours upwards. On the line, the two are equal."
        return Gallery("Every cell", pictures, note, quantity="measured")


def _grounds(claim: claims.Claim, evidence: list[claims.Evidence]) -> str:
    unit = " s" if claim.measure == "seconds" else ""
    texts = [
        f"{own.dataset} {own.difference:+.2g}{unit}"
        + (f" ± {own.reach:.2g}" if math.isfinite(own.reach) else ", from one run")
        for own in evidence
    ]
    return "; ".join(texts) or "its cells were not run"
