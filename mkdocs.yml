site_name: kdro_pyomo
theme:
  name: material
  font: false
nav:
  - First model: index.md
  - wrapping.md
  - control.md
  - choosing.md
  - guarantees.md
  - sets.md
  - solvers.md
  - comparing.md
  - command-line.md
  - parallel.md
  - studies.md
  - sfgdro.md
  - tensor-svr.md
  - reference.md
  - performance.md
  - architecture.md
markdown_extensions:
  - tables
  - pymdownx.superfences
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
