"""The frozen networks: CLIP for pictures and questions, VGGish or log-mel for sound."""

import os
import random
from importlib import import_module

# Importing it sets variables and draws random numbers, in a process that may be a user's.
_variables, _state = set(os.environ), random.getstate()
import_module("open_clip")
random.setstate(_state)
for _name in os.environ.keys() - _variables:
    del os.environ[_name]
