"""What Caffe's layers need beyond PyTorch's own, in plain PyTorch.

An export copies the definitions that it uses into its file. So these modules hold only classes and
functions, import only each other and `definitions.IMPORTS`, and define no name twice. Pickles of
`to_torch`'s modules name them, so their names and arguments are kept from release to release.
"""
