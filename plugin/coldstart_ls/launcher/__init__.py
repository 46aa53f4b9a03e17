"""`coldstart up`: a private Label Studio with a project made from a folder."""
