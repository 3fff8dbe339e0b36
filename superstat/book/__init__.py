"""What the book's pages share. It is not public API.

Importing this in a notebook also sets the style of the book's figures, and defines ``%%solution``.
"""

from superstat.book.claims import claim, claim_agrees, claim_matches, disagreements
from superstat.book.display import listed, number, say, show, table, timings
from superstat.book.notebook import prepare_notebook
from superstat.book.parameters import check_parameters, require

prepare_notebook()
