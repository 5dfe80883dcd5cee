"""Who is in the picture, and with which instrument."""
