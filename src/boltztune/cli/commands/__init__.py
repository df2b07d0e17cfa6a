"""Each command's flags, and the calls that they lead to."""
