"""Running searches: the coordinator, its workers and the progress display."""
