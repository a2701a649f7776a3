"""Records for objects that Heat made: the notes that each type would have kept, had it made them itself.

The data of an adoption is a tree, `{"resources": {name: entry}}`. An entry has the `resource_id`, and that of a nested
stack has `resources` again. What abandoning a stack gave also has `resource_data`. A takeover, which is read from a
running Heat, has `stack_id` at its top, `stack_name` for each nested stack, and `facts` in place of `resource_data`.
"""
