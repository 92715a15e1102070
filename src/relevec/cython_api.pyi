"""Nothing here is callable from Python. See cython_api.pxd."""
