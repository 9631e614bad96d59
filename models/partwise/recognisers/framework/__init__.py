"""What every detector needs: scales to search, tiles, peaks, heat maps and augmentation."""
