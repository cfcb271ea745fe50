"""A raw T1w: its brain, its warp to the template, and the maps made from it."""
