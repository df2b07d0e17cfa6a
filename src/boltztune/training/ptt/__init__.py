"""Parallel trajectory tempering: its gradient, its checkpoints, and what a stage does for it."""
