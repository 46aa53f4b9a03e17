"""From features to points, and the distances between them."""
