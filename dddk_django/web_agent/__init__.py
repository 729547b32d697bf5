"""`WebAgent`, which operates the site in the visitor's browser tab."""
