"""The store, study.sqlite, and the records that it holds."""
