"""From formula text to evaluated variables and coded columns. The only importer of patsy."""
