"""From a video file to a clip: one frame and one second of sound for each step."""
