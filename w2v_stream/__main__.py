"""`python -m w2v_stream` is the `w2v-stream` command."""

from w2v_stream.cli import main

main()
