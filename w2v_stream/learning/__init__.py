"""The model as it learns: vocabulary, sessions, counts and the kernels that update them."""
