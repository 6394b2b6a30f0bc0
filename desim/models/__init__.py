"""Pure parts that any feature may use. They know no SimPy and no files."""
