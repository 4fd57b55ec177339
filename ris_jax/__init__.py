"""Reinforcement learning and solvers for reconfigurable intelligent surfaces."""
