"""The frozen networks: CLIP for pictures and questions, VGGish or log-mel for sound."""
