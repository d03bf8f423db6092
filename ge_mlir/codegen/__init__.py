"""From a kernel's region to LLVM IR, and from there to cached machine code."""
