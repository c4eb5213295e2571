"""The flat program, its source map and its bundle: all that compiler and runtime share."""
