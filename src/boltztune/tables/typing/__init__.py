"""Deciding each column's type."""
