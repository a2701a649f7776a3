"""Worker processes, which take large requests and large stacks off the process that listens: the *front*.

A worker has its own connections to the database. It reaches the cloud, and stacks' credentials, only through the front.
"""
