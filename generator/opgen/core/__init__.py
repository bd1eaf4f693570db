"""What the compiler and the runtime must agree on: dtypes, primitives and signatures."""
