"""One page a project for the admin, behind the backend's password."""
