"""Who needs attention today: a month of each patient in brief, and what it shows."""
