"""The flags that say how to read DATA, shared by every command that takes it."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from boltztune.cli.console import notify

if TYPE_CHECKING:
    from boltztune.tables import Dataset

DATA_HELP = "A file, a folder of images, or digits, semeion, caltech101-silhouettes or mnist."
Data = Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)]


def _flag(*names: str, help: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Reading the data", **settings)


@dataclass(frozen=True)
class Reading:
    """The reading flags' values. Each field is a flag, and a keyword of ``read_table``."""

    label: Annotated[
        str | None,
        _flag(metavar="COLUMN", help="The label's name or position: 0 is first, -1 last."),
    ] = None
    schema: Annotated[
        Path | None, _flag(metavar="FILE", help="Column types, from inspect --write-schema.")
    ] = None
    threshold: Annotated[
        float | None, _flag(metavar="VALUE", help="Make pixels bits: on above this, such as 127.")
    ] = None
    image_shape: Annotated[
        str | None, _flag(metavar="HxW", help="Rows are images of this shape; files are resized.")
    ] = None
    missing: Annotated[
        list[str] | None, _flag(metavar="TEXT", help="Another spelling of a gap. May be repeated.")
    ] = None
    not_missing: Annotated[
        list[str] | None, _flag(metavar="TEXT", help="A value that looks like a gap, such as NA.")
    ] = None
    min_count: Annotated[
        int | None,
        _flag(metavar="N", min=1, help="Pool the categories that fewer rows have. Default: 5."),
    ] = None
    header: Annotated[
        bool | None,
        _flag("--header/--no-header", metavar="", help="Whether the first row holds names."),
    ] = None
    skip_rows: Annotated[int | None, _flag(metavar="N", help="Lines above the table.")] = None
    skip_footer: Annotated[int | None, _flag(metavar="N", help="Rows below the table.")] = None
    delimiter: Annotated[
        str | None, _flag(metavar="CHAR", help="What parts the cells: a character, tab or space.")
    ] = None
    decimal: Annotated[
        str | None, _flag(metavar="MARK", help="The decimal mark: point or comma.")
    ] = None
    encoding: Annotated[
        str | None, _flag(metavar="NAME", help="The text's encoding, such as cp1251.")
    ] = None
    key: Annotated[
        str | None,
        _flag("--key", "--sheet", metavar="NAME", help="The sheet, table or array to read."),
    ] = None
    format: Annotated[
        str | None,
        _flag(metavar="NAME", help="Such as text, xlsx, json, arff or svmlight."),
    ] = None
    first_index: Annotated[
        int | None, _flag(metavar="0|1", help="The number of an svmlight file's first column.")
    ] = None
    weights: Annotated[
        bool,
        _flag("--weights/--no-weights", metavar="", help="Weight rows of alignments and of ARFF."),
    ] = True

    def load(
        self,
        data: str,
        *,
        valid: str | None = None,
        test: str | None = None,
        is_quiet: bool = False,
        **options: Any,
    ) -> "Dataset":
        """Read DATA and say how. ``valid`` and ``test`` replace a named set's own rows."""
        from boltztune.files import load_data

        dataset = load_data(data, valid=valid, test=test, **asdict(self), **options)
        for table in filter(None, (dataset.train, dataset.valid, dataset.test)):
            for note in () if is_quiet else table.notes:
                notify(f"{table.name}: {note}")
        return dataset
