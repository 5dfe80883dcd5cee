"""The per-video tasks. Each says what its result depends on, and how to compute it."""
