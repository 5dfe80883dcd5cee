"""Accuracy, its uncertainty, and the tables that show it."""
