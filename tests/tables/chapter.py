"""The real tables and the plain subset fits of the chapter on real data, taken from its cells."""

from tools.pages import Page, code_cells

parameters, imports, *cells = code_cells(Page("real-data").notebook())
definitions = next(cell for cell in cells if "def subset_errors" in cell.source)
names = {}
for cell in (parameters, imports, definitions):
    exec(cell.source, names)
real_tables, subset_errors = names["real_tables"], names["subset_errors"]
