"""Between the workspace and the networks: their inputs, their runs and their folders."""
