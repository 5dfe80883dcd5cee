"""Whether a workspace is ready for a long run."""
