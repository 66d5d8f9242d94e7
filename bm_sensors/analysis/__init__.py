"""What is made from a recording."""
