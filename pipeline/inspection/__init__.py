"""Look at scene graphs, and at whether a workspace is ready to run."""
