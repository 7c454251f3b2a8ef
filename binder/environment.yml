channels:
  - conda-forge
dependencies:
  - python=3.13
  # Builds the side panel.
  - nodejs=20
  - pip
