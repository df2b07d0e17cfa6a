"""Reports on a study's folder: one HTML page, and its tables. They only read stored results."""

from boltztune.reports.writing import answer, write_report

__all__ = ["answer", "write_report"]
