"""The front end for the text form of the IR."""
