"""The workers that tune what the server could not answer."""
