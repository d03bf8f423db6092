"""Steering the passes and watching them: switches, dumps, counts and checks."""
