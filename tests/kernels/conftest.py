from support.kernels import cpu  # noqa: F401 (a fixture)
