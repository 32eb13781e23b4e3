"""NNLCI: small networks that correct the prices from a coarse and a refined mesh."""
