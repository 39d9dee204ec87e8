# The benchmark; docs/performance.md gives its method.

$(BUILD)/bench-products: $(call objects,$(BENCH_SOURCES)) $(LIBRARY)
	$(LINK)

.PHONY: bench bench-lora bench-docs

# Option $1 with the words $2, if there are any.
bench_option = $(if $2,--$1 $2)

bench: $(BUILD)/ttrain $(BUILD)/bench-products $(call environment,torch) | need-bench ## Measure against PyTorch, or in part: PARTS=speed WORKLOADS='mlp cnn'
	PYTHONPATH=tools $(call python,torch) -m bench --program $< --products $(BUILD)/bench-products \
		--out $(BUILD)/bench-results $(call bench_option,parts,$(PARTS)) \
		$(call bench_option,workloads,$(WORKLOADS)) $(call bench_option,threads,$(THREADS)) \
		$(call bench_option,rounds,$(ROUNDS)) $(call bench_option,seconds,$(TURN))

bench-lora: $(BUILD)/ttrain $(call environment,pretrained) | need-bench ## Measure LoRA on distilgpt2 against PyTorch with peft
	$(call python,pretrained) -m bench.lora --program $< $(call bench_option,threads,$(THREADS)) \
		$(call bench_option,rounds,$(ROUNDS)) $(call bench_option,dropout,$(DROPOUT))

bench-docs: ## Copy the results of `make bench` into docs/performance.md
	$(or $(PYTHON),python3) -m bench.report $(BUILD)/bench-results docs/performance.md
