# Shared by the example Makefiles, which list their settings in SETTINGS before they include this.
#
# A setting reaches its recipes through the environment, as "$$NAME", so that any path stays text.
# make cannot depend on such a path. A rule depends on $(call setting,NAME...) instead: a small file
# that changes when the value does, or the files that it names.

OUT = results
ifneq ($(words $(OUT)),1)
$(error OUT must be one word; for a folder with spaces, run make -C FOLDER -f MAKEFILE)
endif

SHELL = bash
.SHELLFLAGS = -e -o pipefail -c
MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL = all
.PHONY: all always

$(foreach name,$(SETTINGS),$(eval override $(name) := $$(value $(name)))$(eval export $(name)))
$(foreach name,$(REQUIRED),$(if $($(name)),,$(error $(name) is not set; see README.md)))
misspelt := $(foreach name,$(filter-out $(SETTINGS) OUT,$(.VARIABLES)),\
	$(if $(findstring command line,$(origin $(name))),$(name)))
$(if $(strip $(misspelt)),$(error there is no setting $(strip $(misspelt)); see README.md))

setting = $(addprefix $(OUT)/.settings/,$(1))

# $(call option,--mask,MASK) is --mask="$MASK", or nothing if MASK is empty.
option = $(if $($(2)),$(1)="$$$(2)")
genes = --genes "$$GENES" $(call option,--id,GENE_ID)
terms = --terms "$$TERMS" $(call option,--names,TERM_NAMES)

sheet_files = chromdom bin --list --sheet "$$$(1)" | sed 1d | cut -f3
named_files = $(if $(and $(filter %SHEET,$(1)),$($(1))),$(call sheet_files,$(1));) printf '%s\n' "$$$(1)"

$(call setting,$(SETTINGS)): $(OUT)/.settings/%: always
	@mkdir -p $(@D)
	@{ $(call named_files,$*); } | while IFS= read -r file; do \
		printf '%s\n' "$$file"; [ ! -e "$$file" ] || stat -L -c '%s %y' -- "$$file"; done >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

# $(call bin,SHEET,SAMPLE,OPTIONS): the recipe for the bins of one sample.
define bin
@samples=$$(chromdom bin --list --sheet "$$$(1)" $(call option,--sample,$(2)) | sed 1d | cut -f1 | sort -u); \
	[ "$$(wc -l <<<"$$samples")" = 1 ] || \
	{ printf '%s\n' "$$$(1) has several samples; set $(2) to one of them:" "$$samples" >&2; exit 1; }
chromdom bin --sheet "$$$(1)" $(call option,--sample,$(2)) $(call option,--sizes,SIZES) $(3) -o $@
endef
