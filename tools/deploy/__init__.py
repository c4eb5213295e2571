"""What one asks of a build before it is deployed."""
