"""Model-based designs. Each is written for one draw; callers ``vmap``."""
