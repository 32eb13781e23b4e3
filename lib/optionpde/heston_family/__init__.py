"""One network for a whole family of Heston models, trained on the PDE alone."""
