"""The textbook word2vec models: skip-gram and CBOW, with negative sampling, a Huffman tree or the full softmax."""
