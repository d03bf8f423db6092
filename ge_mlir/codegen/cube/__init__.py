"""Kernels for the cube: matrix products and convolutions, with what follows them fused in.

Every product is cut into blocks. For each, a core copies the left operand's rows into its
scratch memory, which is where windows, padding, transposes and 16-bit types are dealt with. One
shared microkernel then multiplies tiles of those rows by panels of 16 columns of the right
operand, and the epilogue takes each finished tile to the result.
"""
