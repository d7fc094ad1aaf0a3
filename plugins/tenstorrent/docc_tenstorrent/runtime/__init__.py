"""What runs a built program. A warm start imports this, so it stays light."""
