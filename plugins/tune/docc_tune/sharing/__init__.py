"""The client of the recipe server. docs/server.md says what is sent."""
