"""Filled gaps and new rows, in the user's terms."""
