"""Physics-informed networks: the trainer of the AM-PIRN paper, on two back ends."""
