"""A page that renders every piece kind, and a view that pushes surfaces without an agent."""
