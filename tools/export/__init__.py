"""A program in other notations: pictures, JSON and ECMA-426 source maps."""
