"""From a model and a video to answers."""
