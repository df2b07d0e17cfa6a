"""A search's rows: as they were given, divided, and recognised again."""
