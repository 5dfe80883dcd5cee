"""Answers read off scene graphs, with no training."""
