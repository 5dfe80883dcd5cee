"""Questions about any video file, put to a trained model."""
