"""From bytes to a tree in which every key and value has a span."""
