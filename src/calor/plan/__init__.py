"""The planner: inputs and facts in, a plan and questions out. It calls no cloud, reads no clock and stores nothing."""
