"""The formats that are text, a module or two for each."""
