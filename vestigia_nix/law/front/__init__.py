"""From C to LLVM IR, and from its text to functions, loops and C names."""
