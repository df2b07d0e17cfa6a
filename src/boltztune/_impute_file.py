"""What the command impute does, from Python."""

from pathlib import Path
from typing import Any

from boltztune._errors import InputError, warn
from boltztune._files import StrPath
from boltztune._outputs import check_output, guarded
from boltztune._seeds import as_seed
from boltztune._types import Seed
from boltztune.files.pieces import parts_in
from boltztune.files.writing import suffix_of
from boltztune.models.answers.obeying import describe_blanks
from boltztune.models.for_files import with_encoder
from boltztune.models.imputer import Imputer
from boltztune.models.loading import Model
from boltztune.running.progress import Display
from boltztune.running.using.delivery import FileOutput, answer_file
from boltztune.running.using.imputing import Impute


def impute_file(
    model: Model | Imputer,
    data: StrPath,
    out: StrPath,
    *,
    draw: bool = False,
    n_sweeps: int = 200,
    rounded: bool = True,
    fill_all: bool = False,
    random_state: Seed = 0,
    force: bool = False,
    **options: Any,
) -> int:
    """Write a file again with its gaps filled, and with nothing else changed.

    A long file is read in pieces, and need not fit in memory.

    Parameters
    ----------
    model : RBM, DBN, DBM, DBNAutoencoder, DBNClassifier, DBMClassifier or Imputer
        A fitted model, such as ``load`` gives.
    data, out : str or path
        The file with gaps, and the one to write. Another ending converts it.
    draw, n_sweeps, rounded, fill_all, random_state
        As in ``impute``. An ``Imputer`` that has ``fill_all`` needs no other.
    force : bool, default False
        Replace ``out`` even if it is read-only, edited, or not an earlier filled file.
    **options
        The keywords of ``read_table``.

    Returns
    -------
    int
        The number of cells that were filled.

    Examples
    --------
    >>> from pathlib import Path
    >>> import boltztune as bt
    >>> _ = Path("people.csv").write_text("town;kg\\nOslo;70,5\\nRome;?\\nOslo;82\\n")
    >>> model = bt.RBM(4, visible="auto").fit(bt.read_table("people.csv").values)
    >>> bt.impute_file(model, "people.csv", "filled.csv")
    1
    """
    if not (hasattr(model, "fitted_") or hasattr(model, "model_")):
        raise InputError(f"impute_file needs a fitted model first, not {model!r:.60}.")
    task = Impute(
        model=with_encoder(model, options.get("not_missing") or ()),
        suffixes=[suffix_of(out)],
        reading=options,
        seed=as_seed(random_state),
        out=out,
        draw=draw,
        uses_label=False,
        n_sweeps=n_sweeps,
        rounded=rounded,
        fill_all=fill_all or getattr(model, "fill_all", False),
    )
    with guarded("impute", [data], force=force):
        check_output(out)
        output = FileOutput(Path(out), joins_parts=bool(parts_in(Path(data))))
        tally = answer_file(task, Path(data), [output], Display(verbose=False), lambda _: None)
    if note := describe_blanks(tally, "fill_all=True"):
        warn(note)
    return tally["filled"]
