"""From folders and bytes to pixels."""
