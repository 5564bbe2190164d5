"""Tool calls: the tools' definitions, the model's calls, and the conversation around them."""
