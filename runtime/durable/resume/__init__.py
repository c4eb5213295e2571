"""Whether a saved run may go on, and how it is matched to the program at hand."""
