"""Files as people save them, read into one kind of table of text. Scores, gold and responses all come this way."""
