"""The commands: argument parsing and printing, and nothing else."""
