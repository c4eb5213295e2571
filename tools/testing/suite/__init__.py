"""What only the OpenArmature suite needs: its stores, observers, crashes and invariants."""
