"""What leaves the program: reports, exports and the server."""
