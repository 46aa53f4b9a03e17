"""What the admin does to a project from outside the loop."""
