"""One reader per file format. Each takes a ``InputFile`` and ``ReadOptions``, and gives a Table."""
