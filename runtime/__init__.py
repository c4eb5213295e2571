"""From a bundle to a result: link, then interpret."""
