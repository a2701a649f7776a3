"""The engine: carries out an operation on one root stack. Start reading at `drive.py`."""
