"""From stored features to a stored model."""
