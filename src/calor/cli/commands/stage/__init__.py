"""The commands that work on all the stacks of a stage, in order."""
