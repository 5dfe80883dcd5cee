"""The models that describe segments, behind one interface."""
