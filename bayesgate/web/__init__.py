"""The prediction service and the review page."""
