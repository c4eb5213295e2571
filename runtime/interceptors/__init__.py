"""What `link` may put between the interpreter and the host's code."""
