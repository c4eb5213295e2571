"""The debugger: one core, under a prompt and under the Debug Adapter Protocol."""
