"""Whatever needs both the compiler and the runtime."""
