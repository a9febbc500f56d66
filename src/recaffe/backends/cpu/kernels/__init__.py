"""The kernels: what one task of an operation does, in the language of `jit`.

They check nothing. The modules beside this package work out their arguments from checked shapes.
"""
