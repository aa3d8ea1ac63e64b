"""The test design: which rows stay together in every split, and which come later."""
