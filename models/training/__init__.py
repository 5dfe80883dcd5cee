"""The two-stage trainer."""
