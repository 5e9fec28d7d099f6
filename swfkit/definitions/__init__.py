"""What users declare: apps, workflows, activities, signals and their options.

A definition is checked when it is made and never changes. It reaches a running workflow only through
the `Runtime` protocol, and knows nothing of history or of the network.
"""
