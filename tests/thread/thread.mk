# ThreadSanitizer, and the cost of sharing the cores.
