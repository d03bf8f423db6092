"""Building graphs by hand. `ge_mlir.es` exports the function of each op."""
