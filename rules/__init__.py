"""The rule book: one page a rule, and the version tables under data/."""
