"""Values to text and back.

Type hints alone decide what a payload becomes: nothing is imported or unpickled because a payload
names it. This package knows nothing of runs or of the network.
"""
