"""What the text of a cell or of a column's name means."""
