"""Label Studio's four calls, answered from memory."""
