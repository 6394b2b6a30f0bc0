"""Who has mobile service over real ground, and where flying cells and trucks bring it back."""
