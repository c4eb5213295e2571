"""A workspace of canvas graphs and of reusable graph nodes, and its HTTP server."""
