"""Multilayer perceptrons, their derivatives and their optimizers. Nothing here knows an option."""
