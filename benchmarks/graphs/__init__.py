"""Times fused graphs: to run, beside torch.compile, and to compile."""
