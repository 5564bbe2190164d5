"""What the terminal shows: answers, notices, errors and progress."""
