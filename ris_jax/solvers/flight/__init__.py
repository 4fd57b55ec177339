"""Flight planning on a grid and off it. Every solver works under `jit`."""
