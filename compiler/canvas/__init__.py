"""The front end for AgentCanvas graphs."""
