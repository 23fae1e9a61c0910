"""category_encoders."""
