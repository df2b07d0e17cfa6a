"""The parts of a report that speak of the owner's table, from ``search/diagnostics``."""
