"""Jobs, their records, the store that holds them, and the executors that run them."""
