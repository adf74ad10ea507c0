"""The configuration as typed rules, and the catalog that holds them."""
