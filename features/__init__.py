"""From a video file or a question to the arrays that the networks read."""
