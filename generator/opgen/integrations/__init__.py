"""What makes ops at home in other frameworks. Each is imported only once it is in use."""
