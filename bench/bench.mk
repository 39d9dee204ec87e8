# The benchmark; docs/performance.md gives its method.

$(BUILD)/bench-products: $(call objects,$(BENCH_SOURCES)) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@
