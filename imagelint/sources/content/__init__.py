"""The facts of one file, from its name and its bytes: ELF headers, package records, loader configuration."""
