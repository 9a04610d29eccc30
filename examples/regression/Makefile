# The analyses of Lee, Ghosh and Zhang (2014), on your own files. README.md describes the settings
# and says which table answers which of the paper's.

SHEET =
GENES =
GENE_ID =
EXPRESSION =
EXPRESSION_COLUMN = rpkm
SAMPLE =
SIZES =
REPEATS =
TERMS =
TERM_NAMES =
ISLANDS =
DROP =
WIDTH = 25
FLANK = 1000
STEP = 200
STATES = 1-6
DISTANCE = 4000
STARTS = 20
DRAWS = 1000
ROUNDS = 15

# SET_housekeeping=FILE adds a set of genes named housekeeping.
sets := $(sort $(patsubst SET_%,%,$(filter SET_%,$(.VARIABLES))))

REQUIRED = SHEET GENES EXPRESSION
SETTINGS = $(REQUIRED) GENE_ID EXPRESSION_COLUMN SAMPLE SIZES REPEATS TERMS TERM_NAMES ISLANDS \
	DROP WIDTH FLANK STEP STATES DISTANCE STARTS DRAWS ROUNDS $(sets:%=SET_%)
include $(subst $() ,\ ,$(strip $(MAKEFILE_LIST:Makefile=../common.mk)))

regressions = summary coefficients differences marginal
descriptions = summary differences
correlations = correlations correlation-differences neighbors

drawn = $(regressions:%=regression-%) $(descriptions:%=profile-%) $(correlations) \
	$(if $(TERMS),enrichment)
listed = genes expression-summary expression-differences cross-validation \
	$(if $(TERMS),term-r2) $(if $(DROP),dropped) \
	$(foreach set,$(if $(ISLANDS),CpG) $(sets),$(addprefix sets/$(set)/,enrichment added)) \
	$(foreach set,$(sets),$(addprefix sets/$(set)/,profile-summary profile-differences r2 \
		r2-difference $(if $(TERMS),terms)))
files = report.html model.json mixture.json $(drawn:=.tsv) $(listed:=.tsv)

all: $(addprefix $(OUT)/,$(files))
	@echo 'Open $(OUT)/report.html'

# From reads to windows around the TSS of each expressed gene, and those to normal scores.

$(OUT)/bins.crs: $(call setting,SHEET SAMPLE SIZES WIDTH)
	$(call bin,SHEET,SAMPLE,--width "$$WIDTH")

$(OUT)/windows.crs: $(OUT)/bins.crs \
		$(call setting,GENES GENE_ID FLANK STEP REPEATS EXPRESSION EXPRESSION_COLUMN)
	chromdom tss-window $(genes) --flank "$$FLANK" --step "$$STEP" \
			$(if $(REPEATS),--mask "$$REPEATS" --max-masked 0) $< | \
		chromdom join -c "$$EXPRESSION_COLUMN" --prefix log_ "$$EXPRESSION" | \
		chromdom select --where "\`log_$$EXPRESSION_COLUMN\` > 0" | \
		chromdom scale --log -c 'log_*' -o $@

$(OUT)/scores.crs: $(OUT)/windows.crs
	chromdom quantile-normalize $< -o $@

# The model, and the same with no Markov property.

train = chromdom train -k "$$STATES" --criterion bic --restarts "$$STARTS" -e 'regression:log_*~*'

$(OUT)/decoded.crs: $(OUT)/scores.crs $(call setting,STATES STARTS DISTANCE)
	$(train) $(call option,--distance,DISTANCE) $< | chromdom decode -o $@

$(OUT)/mixture.json: $(OUT)/scores.crs $(call setting,STATES STARTS)
	$(train) --mixture $< | chromdom view --format model -o $@

# BIC may prefer one state. The tables that compare states are then left empty.
states_found = $(shell chromdom view -c state --no-header $(OUT)/decoded.crs | sort -u | wc -l)
unless_single = $(if $(and $(findstring difference,$@),$(filter 1,$(states_found))),: >$@ || )

$(OUT)/model.json: $(OUT)/decoded.crs
	chromdom view --format model $< -o $@

$(OUT)/genes.tsv: $(OUT)/decoded.crs
	chromdom view $< -o $@

$(OUT)/regression-%.tsv: $(OUT)/decoded.crs
	$(unless_single)chromdom regress --table $* $< -o $@

$(OUT)/dropped.tsv: $(OUT)/decoded.crs $(call setting,DROP)
	chromdom regress --drop "$$DROP" $< -o $@

$(OUT)/cross-validation.tsv: $(OUT)/decoded.crs $(call setting,ROUNDS)
	chromdom predict --folds 5 --repeats "$$ROUNDS" --gate assigned $< -o $@

# The states described. Profiles are on the raw scale, which shows the marks' shapes.

$(OUT)/raw.crs: $(OUT)/decoded.crs $(OUT)/windows.crs
	chromdom select -c state,label $< | chromdom cat --stack $(OUT)/windows.crs - -o $@

$(OUT)/profile-%.tsv: $(OUT)/raw.crs
	$(unless_single)chromdom describe --table $* $< -o $@

$(OUT)/expression-%.tsv: $(OUT)/decoded.crs
	$(unless_single)chromdom describe -c 'log_*' --table $* $< -o $@

$(correlations:%=$(OUT)/%.tsv): $(OUT)/%.tsv: $(OUT)/decoded.crs
	$(unless_single)chromdom describe --table $* $< -o $@

$(OUT)/enrichment.tsv: $(OUT)/decoded.crs $(call setting,TERMS TERM_NAMES)
	chromdom enrich $(terms) --test chisq --alternative two-sided --correction bonferroni \
		--min-per-group 11 $< -o $@

$(OUT)/term-r2.tsv: $(OUT)/decoded.crs $(call setting,TERMS DRAWS)
	chromdom permute --stat r2 --terms "$$TERMS" -n "$$DRAWS" $< -o $@

# Sets of genes, of which those at CpG islands are one. In these rules $* is the set's name.

at = $(OUT)/sets/%

$(OUT)/sets/CpG/members.crs: $(OUT)/decoded.crs $(call setting,ISLANDS FLANK)
	@mkdir -p $(@D)
	chromdom join --format bed --name CpG --flank "$$FLANK" "$$ISLANDS" $< -o $@

$(at)/members.crs: $(OUT)/decoded.crs $(call setting,SET_%)
	@mkdir -p $(@D)
	chromdom join --format list --name $* "$$SET_$*" $< -o $@

$(at)/enrichment.tsv: $(at)/members.crs
	chromdom enrich -c $* --test chisq --alternative two-sided $< -o $@

$(at)/added.tsv: $(at)/members.crs
	chromdom regress --add $* $< -o $@

$(at)/raw.crs: $(at)/members.crs $(OUT)/windows.crs
	chromdom select -c state,label,$* $< | chromdom cat --stack $(OUT)/windows.crs - -o $@

$(at)/profile-summary.tsv: $(at)/raw.crs
	chromdom describe -c '*,log_*' --by $* $< -o $@

$(at)/profile-differences.tsv: $(at)/raw.crs
	chromdom describe -c '*,log_*' --by $* --table differences $< -o $@

$(at)/r2.tsv: $(at)/members.crs $(call setting,DRAWS)
	chromdom permute --stat r2 --set "$$SET_$*" -n "$$DRAWS" $< -o $@

$(at)/r2-difference.tsv: $(at)/members.crs $(call setting,DRAWS)
	$(unless_single)chromdom permute --stat r2-difference --set "$$SET_$*" -n "$$DRAWS" $< -o $@

$(at)/terms.tsv: $(at)/members.crs $(call setting,TERMS TERM_NAMES)
	chromdom enrich --by $* $(terms) $< -o $@

$(OUT)/report.html: $(OUT)/decoded.crs $(drawn:%=$(OUT)/%.tsv) $(call setting,TERMS)
	chromdom report $< $$(find $(filter %.tsv,$^) ! -empty) -o $@
