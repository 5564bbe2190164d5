"""What people read about results: scores against labels, and the review page."""
