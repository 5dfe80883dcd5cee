"""Performances with known graphs and answers, from drawings or from real solos."""
