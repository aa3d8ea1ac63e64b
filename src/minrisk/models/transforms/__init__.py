"""What is learnt once and frozen: bins and powers."""
