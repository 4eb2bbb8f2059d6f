"""Building blocks of the kernels, which know nothing about recommending."""
