"""The HTTP server: Label Studio's four routes, and the dashboard's."""
