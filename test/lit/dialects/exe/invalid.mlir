// Each case makes one change to the valid module of roundtrip.mlir.

// RUN: sed 's/size = 512/size = 0/' %S/roundtrip.mlir | not ge-opt 2>&1 | filecheck %s --check-prefix=SIZE
// SIZE: ends at 512, beyond its 0 bytes

// RUN: sed 's/offset = 0/offset = 4/' %S/roundtrip.mlir | not ge-opt 2>&1 | filecheck %s --check-prefix=OFFSET
// OFFSET: offset 4 is not a multiple of 512

// RUN: sed '/alloc_output/s/2/3/' %S/roundtrip.mlir | not ge-opt 2>&1 | filecheck %s --check-prefix=SHAPE
// SHAPE: @neg needs buffers of (f32[2])

// RUN: sed 's/on %%stream ins(%%t)/on %%l2 ins(%%t)/' %S/roundtrip.mlir | not ge-opt 2>&1 | filecheck %s --check-prefix=TYPE
// TYPE: exe.launch: {{.*}}stream

// RUN: sed 's/outs(%%y)/outs(%%w)/' %S/roundtrip.mlir | not ge-opt 2>&1 | filecheck %s --check-prefix=WEIGHT
// WEIGHT: it writes to an input or a weight

// RUN: sed 's/launch @neg/launch @other/' %S/roundtrip.mlir | not ge-opt 2>&1 | filecheck %s --check-prefix=KERNEL
// KERNEL: there is no kernel @other

// RUN: sed 's/yield(%%y)/yield(%%t)/' %S/roundtrip.mlir | not ge-opt 2>&1 | filecheck %s --check-prefix=SCOPE
// SCOPE: %t is used before its definition
