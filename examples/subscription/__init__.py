"""A subscription that is billed monthly for years, and outlives a change to its code."""
