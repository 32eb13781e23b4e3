"""Hard-constraint ansatzes: prices that meet the payoff and boundary conditions for any weights."""
