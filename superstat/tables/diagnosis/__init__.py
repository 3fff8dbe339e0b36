"""The tails of a table's rows, and a test of the theory on them."""
