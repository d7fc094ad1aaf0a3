"""Maps as RVV 1.0 intrinsics, for any vector length."""
