"""What gets a label, and where its pixels come from."""
