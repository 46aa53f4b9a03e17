"""From labelled inputs to calibrated class probabilities."""
