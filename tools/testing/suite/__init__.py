"""What only the OpenArmature suite needs: its assertions, stores, observers and invariants."""
