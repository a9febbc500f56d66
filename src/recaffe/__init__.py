"""The internals of recaffe. Programs import `caffe`; nothing here is a stable interface."""
