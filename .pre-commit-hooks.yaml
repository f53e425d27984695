- id: imagelint
  name: imagelint
  description: Says whether a Dockerfile's image will use the GPU on the configured hosts
  entry: imagelint check
  language: python
  # One process, so that a Dockerfile that several changed files lead to is linted once.
  require_serial: true
  # A changed list of packages, lock file or configuration stands for the Dockerfiles that may depend on it.
  files: |
    (?xi)(^|/)(
        (?! [^/]*\.(j2|jinja2?|tmpl|tpl|templ|template|gotmpl|in|erb|ejs|m4|mustache|hbs|mako|liquid)$ )
        (?! [^/]*\.(dockerignore|containerignore|md|rst|txt|html|bak|orig|rej|png|svg)$ )
        (?! [^/]*\.(py|pyi|sh|bash|ps1|go|rs|js|ts|rb|java|json|ya?ml|toml|cfg|mk|bzl)$ )
        ([^/]*[._-])?(docker|container)file([._-][^/]*)?
      | (?-i:
          [^/]*(requirements|constraints|reqs)[^/]*\.(txt|in|lock)
        | (requirements|constraints)/[^/]+\.(txt|in)
        | (uv|poetry|pdm|pixi|Pipfile)\.lock | pylock[^/]*\.toml | Pipfile
        | ([^/]*[._-])?(environment|conda)([._-][^/]*)?\.ya?ml | env\.ya?ml
        | (\.?imagelint|pyproject|uv|pixi)\.toml
      )
    )$

- id: imagelint-specs
  name: imagelint (launch specs)
  description: Judges the GPU containers of Kubernetes, Compose and cloud job files, and passes over other files
  entry: imagelint check
  language: python
  require_serial: true
  files: \.(ya?ml|json)$
