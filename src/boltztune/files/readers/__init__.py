"""One reader per file format. Each turns an ``InputFile`` and ``ReadOptions`` into a Table."""
