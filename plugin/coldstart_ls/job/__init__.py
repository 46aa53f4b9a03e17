"""The library's pipeline in a process of its own, fed from Label Studio."""
