"""From features and labels to the queue and the answers that the project should hold."""
