"""The one mechanism for per-video work: cached, batched, isolated and shared out."""
