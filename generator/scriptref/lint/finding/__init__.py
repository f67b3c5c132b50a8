"""Finding every fault: the real verdict first, then compiling again and again with stand-ins."""
