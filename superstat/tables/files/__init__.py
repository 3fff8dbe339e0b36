"""Read a table as people save it. The module ``read`` opens files, and needs pandas."""
