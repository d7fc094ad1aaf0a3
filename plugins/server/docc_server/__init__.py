"""The recipe server and the benchmarking farm. Their interface is commands and routes."""

__all__: list[str] = []
