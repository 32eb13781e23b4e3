"""Random problems with their references, for each model. They do not depend on the method."""
