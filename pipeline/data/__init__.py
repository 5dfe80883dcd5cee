"""What users bring, and what the stages store: videos, questions, graphs and features."""
