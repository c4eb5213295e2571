"""Model calls, as the llm-provider spec has them, to any endpoint that speaks Chat Completions."""
