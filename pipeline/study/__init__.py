"""The paper's experiments, and a few that it lacks, as DVC experiments."""
