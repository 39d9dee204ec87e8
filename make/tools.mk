# Tools for developers: linters, comparisons with other libraries, and benchmarks.

# The program that the comparisons and `make docs` run.
TTRAIN ?= $(BUILD)/ttrain

.PHONY: docs

docs: $(TTRAIN) ## Write the schema and the reference page from the option tables
	$< schema >docs/spec.schema.json
	$< schema --markdown >docs/reference.md

# ---- Python

# $(BUILD)/python/NAME is a private environment that holds tools/requirements/NAME.txt.
.PRECIOUS: $(BUILD)/python/%/ready
$(BUILD)/python/%/ready: tools/requirements/%.txt | need-python
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile -r $<
	@touch $@

# PYTHON names an interpreter that already has the packages, in place of environment $1.
environment = $(if $(PYTHON),,$(BUILD)/python/$1/ready)
python = $(or $(PYTHON),$(BUILD)/python/$1/bin/python)

# ---- Linters

.PHONY: lint format check-format tidy lint-python lint-shell

C_FILES = $(foreach kind,c h inc,$(call find,bench cli docs include java lib tests tools/package,*.$(kind)))
PYTHON_FOLDERS := bench flower tests/flower tests/limits tools

lint: check-format tidy lint-python lint-shell ## Run every linter

format: | need-lint ## Format the C files
	@clang-format -i $(C_FILES)

check-format: | need-lint
	@clang-format --dry-run -Werror $(C_FILES)

# A stamp per file lets make run clang-tidy in parallel, and only where something changed.
# The analyser's default of 225,000 states a function would take most of CI's time.
ANALYZER_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=20000
FILES ?= $(SOURCES) $(EXAMPLE_SOURCES) $(JNI_C)
tidy: $(FILES:%.c=$(BUILD)/tidy/%.ok) ## Run clang-tidy, or on some files: FILES='lib/base/json.c'

$(BUILD)/tidy/%.ok: %.c .clang-tidy | need-lint
	@mkdir -p $(@D)
	@$(CC) $(call source_flags,$<) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	$(call brief,tidy $<) clang-tidy --quiet $< -- \
		$(call source_flags,$<) -fno-caret-diagnostics $(ANALYZER_FLAGS)
	@touch $@

-include $(SOURCES:%.c=$(BUILD)/tidy/%.d)

lint-python: $(call environment,lint)
	$(call python,lint) -m ruff check --quiet $(PYTHON_FOLDERS)
	$(call python,lint) -m ruff format --quiet --diff $(PYTHON_FOLDERS)
	$(call python,lint) -m mypy --cache-dir $(BUILD)/mypy $(PYTHON_FOLDERS)

lint-shell: | need-lint
	shellcheck .ci/run tools/package/completion.bash $(call find,bench tests tools,*.sh)

# ---- Comparisons with PyTorch, published models and ONNX Runtime

.PHONY: parity parity-record check-pretrained check-onnx

# Runs the package tools/$2 in environment $1, on the program that is the first prerequisite.
compare = PYTHONPATH=tools $(call python,$1) -m $2 --ttrain $<

parity: $(TTRAIN) $(call environment,torch) ## Compare with PyTorch, or in some cases: FILTER='dense/* */conv*'
	$(call compare,torch,parity) $(call quote_each,$(FILTER))

parity-record: $(TTRAIN) $(call environment,torch) ## Record the values from PyTorch that the tests replay
	$(call compare,torch,parity) --record tests/parity

check-pretrained: $(TTRAIN) $(call environment,pretrained) ## Compare published models with their originals: FILTER='*/minilm'
	$(call compare,pretrained,pretrained) --fashion-mnist $(call quote,$(FASHION_MNIST)) \
		$(call quote_each,$(FILTER))

check-onnx: $(TTRAIN) $(call environment,onnx) ## Check ONNX import and export, or a part: FILTER='export/recurrent/*'
	$(call compare,onnx,onnxcheck) $(call quote_each,$(FILTER))

# ---- The Flower app (docs/federated.md)

.PHONY: test-flower check-flower

test-flower: $(TTRAIN) $(call environment,flower) ## Test the Flower app in one process
	TTRAIN=$(abspath $<) $(call python,flower) -B tests/flower/test_app.py

check-flower: $(TTRAIN) $(call environment,flower) | need-demo ## Train two Flower clients on loopback
	$(call python,flower) tests/flower/check_fleet.py --ttrain $< --model models/fashion-mlp.json \
		--data $(call quote,$(FASHION_MNIST))

# ---- Benchmarks (docs/results.md)

$(BUILD)/bench-products: $(call objects,$(BENCH_SOURCES)) $(LIBRARY)
	$(LINK)

.PHONY: bench bench-lora bench-generation bench-docs bench-sharing

# Option $1 with the words $2, if there are any.
bench_option = $(if $2,--$1 $2)

WRITE_RESULTS = awk -f bench/results.awk bench/results.md.in >docs/results.md
STORE_BENCH = $(or $(PYTHON),python3) -m bench.report $(BUILD)/bench-results $(call bench_option,parts,$(PARTS))

.PHONY: results

results: ## Write docs/results.md from the tables in bench/results/
	$(WRITE_RESULTS)

bench: ## Measure against the peers, or in part: PARTS=speed WORKLOADS='mlp cnn'
bench-lora: override PARTS := lora
bench-lora: ## Measure LoRA on SmolLM2 against PyTorch with peft
bench-generation: override PARTS := generation
bench-generation: ## Measure SmolLM2's writing and prompt reading against llama.cpp

# The page is written even if a part fails, since the others' tables are stored by then.
bench bench-lora bench-generation: $(BUILD)/ttrain $(BUILD)/bench-products $(call environment,bench) | need-bench
	PYTHONPATH=tools $(call python,bench) -m bench --program $(TTRAIN) --products $(BUILD)/bench-products \
		--out $(BUILD)/bench-results --cache $(BUILD)/bench-cache $(call bench_option,parts,$(PARTS)) \
		$(call bench_option,workloads,$(WORKLOADS)) $(call bench_option,threads,$(THREADS)) \
		$(call bench_option,rounds,$(ROUNDS)) $(call bench_option,seconds,$(TURN)) \
		$(call bench_option,dropout,$(DROPOUT)) $(if $(WORKLOADS)$(THREADS)$(DROPOUT),,--store); \
		status=$$? && $(WRITE_RESULTS) && exit $$status

bench-docs: ## Store the last `make bench`, even a narrowed one, and write docs/results.md
	$(STORE_BENCH)
	$(WRITE_RESULTS)

$(BUILD)/bench-sharing: $(call objects,tests/thread/rigs/sharing.c) $(LIBRARY)
	$(LINK)

bench-sharing: $(BUILD)/bench-sharing $(PROGRAM) ## Time steps with too many threads, and beside busy neighbours
	$< $(TURN) >$(BUILD)/sharing.txt
	@cat $(BUILD)/sharing.txt
	bench/store-sharing.sh $(PROGRAM) $(BUILD)/sharing.txt
	$(WRITE_RESULTS)
