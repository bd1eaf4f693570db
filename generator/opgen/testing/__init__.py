"""What the generated tests call, and the PTX emulator that they run CUDA kernels on."""
