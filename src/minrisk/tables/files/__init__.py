"""Files as people save them: in, as frames of cells; and out."""
