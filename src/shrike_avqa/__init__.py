"""Music videos in, scene graphs and answers out."""
