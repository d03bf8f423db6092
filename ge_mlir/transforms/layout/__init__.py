"""Moving views out of the way of the ops that compute."""
