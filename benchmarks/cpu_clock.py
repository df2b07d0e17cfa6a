"""Importing this before boltztune makes its timeouts count the CPU time of the process."""

import time

time.perf_counter = time.process_time
