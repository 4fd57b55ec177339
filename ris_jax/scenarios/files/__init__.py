"""Channels from the user's own file."""
