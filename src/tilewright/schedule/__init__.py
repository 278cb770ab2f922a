"""What the CPU and GPU targets share: a graph and shapes as stages, passes and loops."""
