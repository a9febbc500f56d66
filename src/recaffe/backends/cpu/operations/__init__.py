"""The protocol's methods: each finds its tensors' addresses, and runs the program for them."""
