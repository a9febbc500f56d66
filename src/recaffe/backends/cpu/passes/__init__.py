"""This backend's own passes, which follow the shared ones. They hold for any sizes."""
