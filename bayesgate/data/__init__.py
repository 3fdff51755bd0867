"""Reading images and labels: files, folders, label tables, arrays, and validation splits."""
