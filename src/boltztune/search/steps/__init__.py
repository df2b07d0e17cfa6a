"""The steps of a search, and their order."""
