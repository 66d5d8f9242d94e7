"""What rays see: ray casting, labels and lighting."""
