"""One implementation of the network for each device."""
