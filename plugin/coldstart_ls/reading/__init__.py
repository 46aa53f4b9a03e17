"""What Label Studio holds: the labeling config, tasks, annotations and predictions."""
