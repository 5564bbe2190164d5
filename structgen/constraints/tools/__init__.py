"""Tool calls: what the model is shown and writes, and the OpenAI and MCP shapes around that."""
