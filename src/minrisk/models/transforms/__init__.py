"""The transforms that are learnt once and then frozen: bins, codes, dates' parts and powers."""
