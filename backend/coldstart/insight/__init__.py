"""What a learner can tell about its own labels and pool."""
