"""From logits to an answer under a grammar: token by token, by beam search or by ranking."""
