"""What every other package needs: errors, notices, array types, safe files and threads."""
