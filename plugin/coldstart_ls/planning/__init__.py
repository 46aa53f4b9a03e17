"""From what was read to what should be written. Nothing here calls Label Studio or reads a file."""
