"""One reader per file format. Each takes a ``Source`` and ``ReadOptions``, and gives a Table."""
