"""The one pipeline from items to generations of features, and the store that keeps them."""
