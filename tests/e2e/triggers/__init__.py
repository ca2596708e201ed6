"""Each trigger against its server: through the operator, and alone through the probe."""
