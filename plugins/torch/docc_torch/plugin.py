"""The hooks of the PyTorch front end."""

DOCC_API = 1
