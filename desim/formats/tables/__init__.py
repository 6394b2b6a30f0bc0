"""What the readers share: tables of text, and the numbers, times and positions in them."""
