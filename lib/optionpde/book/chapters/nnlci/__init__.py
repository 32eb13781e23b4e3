"""What the two NNLCI chapters share, and the findings read."""
