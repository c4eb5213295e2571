"""What the instructions of canvas programs do."""
