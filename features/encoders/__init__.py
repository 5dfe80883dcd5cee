"""The frozen networks: CLIP for pictures and questions, VGGish or log-mel for sound."""

from shrike_avqa.startup import import_cleanly

import_cleanly("open_clip")
