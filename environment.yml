# Python, R and rpy2. Python dependencies are declared in pyproject.toml; `make install` adds them.
name: prognomics
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - r-base=4.5
  - r-survival
  - r-mass
  - r-pec
  - r-proc
  - r-cmprsk
  - r-riskregression
  - r-glmnet
  - r-ranger
  - rpy2>=3.6
