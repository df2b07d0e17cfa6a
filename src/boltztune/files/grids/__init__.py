"""Finding the table in a grid of cells, as text files, spreadsheets and web pages hold one."""
