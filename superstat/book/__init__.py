"""What the book's pages share. It is not public API.

Importing this in a notebook also sets the style of the book's figures, and defines ``%%solution``.
"""

from superstat.book.checks import check_parameters, claim, claim_agrees, claim_matches, disagreements, require
from superstat.book.display import listed, number, prepare_notebook, say, show, table, timings

prepare_notebook()
