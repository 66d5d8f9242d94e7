"""Point clouds in PCD and PLY files."""
