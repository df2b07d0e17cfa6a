"""The binary formats, a module or two for each."""
