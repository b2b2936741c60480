site_name: qreg_toolkit
site_description: Model the whole conditional distribution of Y given X
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
hooks: [docs/render_vignettes.py]
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: false
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
markdown_extensions:
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }
extra_javascript:
  - https://unpkg.com/mathjax@3/es5/tex-mml-chtml.js
nav:
  - Choosing a model: index.md
  - Vignettes:
      - vignettes/engel.md
      - vignettes/crabs.md
      - vignettes/variance.md
      - vignettes/simulation.md
      - vignettes/dependence.md
      - vignettes/centiles.md
      - vignettes/large_data.md
  - Models:
      - quantile-regression.md
      - inference.md
      - glm.md
      - mean-variance.md
      - local.md
      - smoothing.md
      - centiles.md
      - lasso.md
      - counts.md
  - Using a fit:
      - distributions.md
      - simulation.md
      - comparing.md
      - diagnostics.md
      - conformal.md
      - dependence.md
      - plots.md
      - tables.md
      - saving.md
  - Input and other tools:
      - formulas.md
      - data.md
      - command.md
      - statsmodels.md
      - scikit-learn.md
      - dask.md
  - Reference:
      - coming-from.md
      - limits.md
      - benchmarks.md
      - api.md
