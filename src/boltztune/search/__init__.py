"""One search: objectives, the trial loop, the store and the executors."""
