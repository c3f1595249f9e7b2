"""The messages and stubs of the gRPC API, generated from proto/malkus/v1."""
