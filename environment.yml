# From the root of a clone: micromamba create -f environment.yml (or conda env create)
name: optionpde
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - pip
  - pip:  # conda-forge has no numba for this Python yet
      - --constraint constraints.txt
      - --editable .[book]
