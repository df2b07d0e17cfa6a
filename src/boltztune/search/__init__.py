"""One search: splits, objectives, default spaces and the trial loop."""
