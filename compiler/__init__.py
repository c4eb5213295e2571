"""From source text to a bundle: read, parse, bind, check, lower, inline."""
