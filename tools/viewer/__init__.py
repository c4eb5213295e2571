"""`fixir view`: a program, its source, its listing and a run of it, as one HTML page."""
