from tests.search.conftest import bits, without_report

__all__ = ["bits", "without_report"]
