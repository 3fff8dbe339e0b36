"""The learning curve of a table's own labels."""
