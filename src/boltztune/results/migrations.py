"""Bringing an older study file up to the present format, a format at a time."""

import json
import re
import sqlite3
from importlib import resources

SCHEMA = resources.files(__package__).joinpath("schema.sql").read_text()
# Notes of format 2 quote the titles and footnotes that were skipped.
_QUOTED = re.compile(r"(?:(?<=^Skipped above the data)|(?<= on)): ['\"].*(?=\. --skip-)")
_ACCOUNT_NAMES = {"duel": "paired_test", "stretches": "steps", "is_hurried": "only_guess"}
# What a folder of format 1 or 2 holds in place of an argument that was left out.
EARLIER_TRIALS = (55, 16, 6)
EARLIER_PARAMETERS = {"momentum": 0.5, "batch_size": 20, "l2_penalty": 12, "visible": "bernoulli"}


def _from_format_1(file: sqlite3.Connection) -> None:
    file.execute("ALTER TABLE trials ADD COLUMN curve TEXT")
    file.execute("ALTER TABLE trials ADD COLUMN ended REAL")
    file.execute(
        "UPDATE trials SET ended = (SELECT sum(seconds) FROM trials AS earlier "
        "WHERE earlier.search = trials.search AND earlier.number <= trials.number)"
    )
    _create(file, "exhibits")


def _from_format_2(file: sqlite3.Connection) -> None:
    """Its settings hold what the defaults were, where format 3 holds what the caller gave."""
    file.execute("ALTER TABLE searches ADD COLUMN begun_by TEXT")
    file.execute("ALTER TABLE invocations ADD COLUMN code TEXT")
    _create(file, "trainings", "abandoned_trials")
    ((text,),) = file.execute("SELECT settings FROM study").fetchall()
    shared = {name: x for name, x in json.loads(text).items() if name != "revision"}
    file.execute("UPDATE study SET settings = ?", (json.dumps(shared | {"has_defaults": True}),))
    for search, text in file.execute("SELECT id, settings FROM searches").fetchall():
        settings = {name: x for name, x in json.loads(text).items() if name != "setup"}
        file.execute(
            "UPDATE searches SET settings = ? WHERE id = ?", (json.dumps(settings), search)
        )
    for row, name, text in file.execute("SELECT rowid, name, content FROM exhibits").fetchall():
        content = json.loads(text)
        if name == "course":
            content = {
                (_ACCOUNT_NAMES | {"leap": "refit"}).get(x, x): y for x, y in content.items()
            }
        elif name == "reading":
            content = [_QUOTED.sub("", note) for note in content]
        file.execute(
            "UPDATE exhibits SET name = ?, content = ? WHERE rowid = ?",
            (name.replace("course", "schedule"), json.dumps(content), row),
        )


_MIGRATIONS = {1: _from_format_1, 2: _from_format_2}
FORMAT_VERSION = max(_MIGRATIONS) + 1


def format_of(file: sqlite3.Connection) -> int:
    return file.execute("PRAGMA user_version").fetchone()[0]


def migrate(file: sqlite3.Connection) -> None:
    """Do it in one transaction, so that a kill leaves the older format."""
    file.execute("PRAGMA secure_delete = ON")  # or dropped text would stay in free pages
    with file:
        file.execute("BEGIN")
        for older in range(format_of(file), FORMAT_VERSION):
            _MIGRATIONS[older](file)
        file.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def _create(file: sqlite3.Connection, *tables: str) -> None:
    for table in tables:
        file.execute(re.findall(rf"CREATE TABLE {table} .*?\n\);", SCHEMA, re.S)[0])
