"""Session updates rendered as HTML, the signed ticket and the asset bundle."""
