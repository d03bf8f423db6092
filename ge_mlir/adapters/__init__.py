"""Other projects' interfaces to ge-mlir."""
