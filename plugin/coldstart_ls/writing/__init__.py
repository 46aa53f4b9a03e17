"""Making Label Studio hold what is planned, and undoing it."""
