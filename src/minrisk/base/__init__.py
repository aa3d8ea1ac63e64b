"""What every other package needs: errors, notices, number formats, safe files and threads."""
