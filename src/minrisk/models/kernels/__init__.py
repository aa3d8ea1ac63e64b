"""The hot loops, on plain arrays. Numba compiles each kernel, and a NumPy twin serves small jobs.

The loops share four idioms:

- `x == x` is false only for NaN, and vectorises where `np.isnan` may not.
- An index is cast to an unsigned type, which spares Numba's test for a negative one.
- A comparison is used as 0 or 1 where a branch would often be mispredicted.
- Rows are taken in blocks of some hundreds, which stay in the processor's nearest cache.
"""
