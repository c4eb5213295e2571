"""The Debug Adapter Protocol, over the debugger's core."""
