"""Users' own passes and ops. `ge_mlir.extend` exports them."""
