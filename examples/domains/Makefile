# The analyses of Larson and Yuan (2010), on your own files. README.md describes the settings and
# says which table answers which of the paper's.

SHEET =
GENES =
GENE_ID =
EXPRESSION =
EXPRESSION_COLUMN = rpkm
CELL_LINES =
SAMPLE =
SIZES =
REPEATS =
TERMS =
TERM_NAMES =
OTHER_SHEET =
OTHER_SAMPLE =
FLANK = 2000
BODY_MARKS = H3K36me3
PAPER = no
paper := $(filter yes,$(value PAPER))
BODY := $(if $(paper),cds,body)
STATES = 2 3
TEST := $(if $(paper),chisq,local)
FDR = 0.01
DRAWS = 1000
STARTS = 100

REQUIRED = SHEET GENES
SETTINGS = $(REQUIRED) GENE_ID EXPRESSION EXPRESSION_COLUMN CELL_LINES SAMPLE SIZES REPEATS \
	TERMS TERM_NAMES OTHER_SHEET OTHER_SAMPLE FLANK BODY_MARKS PAPER BODY STATES TEST FDR DRAWS STARTS
include $(subst $() ,\ ,$(strip $(MAKEFILE_LIST:Makefile=../common.mk)))

$(if $(filter yes no,$(PAPER)),,$(error PAPER must be yes or no))
one_way = $(if $(paper),--one-way)
top = $(if $(paper),--top 3)

other = $(or $(OTHER_SHEET),$(OTHER_SAMPLE))
other_sheet = $(if $(OTHER_SHEET),OTHER_SHEET,SHEET)

# The tables of each number of states: those that the report draws, and the rest.
drawn = variance variance-null \
	$(if $(EXPRESSION),expression-variance expression-variance-null) \
	$(if $(TERMS),kappa kappa-null enrichment) \
	$(if $(other),changes)
listed = genes domains states sizes marks families posterior-agreement kmeans-agreement \
	random-start-agreement simulation simulation-doubled \
	$(if $(other),other-genes other-agreement changed-domains $(if $(TERMS),change-enrichment))
files = report.html model.json random-starts.json domains.bed $(drawn:=.tsv) $(listed:=.tsv)

all: $(foreach k,$(STATES),$(addprefix $(OUT)/$(k)-states/,$(files))) $(if $(other),$(OUT)/depths.tsv)
	@echo 'Open $(STATES:%=$(OUT)/%-states/report.html)'

# From reads to one score for each gene and mark.

$(OUT)/bins.crs: $(call setting,SHEET SAMPLE SIZES)
	$(call bin,SHEET,SAMPLE)

$(OUT)/other-bins.crs: $(call setting,$(other_sheet) OTHER_SAMPLE SIZES)
	$(call bin,$(other_sheet),OTHER_SAMPLE)

$(OUT)/scores.crs $(OUT)/other-scores.crs: %scores.crs: %bins.crs \
		$(call setting,GENES GENE_ID FLANK BODY_MARKS BODY REPEATS)
	chromdom tss-window $(genes) --flank "$$FLANK" $(call option,--mask,REPEATS) \
		$(if $(BODY_MARKS),--region "$$BODY_MARKS=$$BODY") $< -o $@

$(OUT)/gap.tsv: $(OUT)/scores.crs $(call setting,DRAWS PAPER)
	chromdom cluster -k 1-8 $(if $(paper),--null permuted --rule max) -n "$$DRAWS" $< -o $@

# States and domains. In these rules $* is the number of states.

at = $(OUT)/%-states

$(at)/model.json: $(OUT)/scores.crs
	@mkdir -p $(@D)
	chromdom train -k $* -e gaussian $< | chromdom view --format model -o $@

$(at)/decoded.crs: $(OUT)/scores.crs $(at)/model.json \
		$(call setting,TEST FDR DRAWS EXPRESSION EXPRESSION_COLUMN CELL_LINES)
	$(if $(EXPRESSION),$(add_expression),cat $<) | chromdom decode --model $(@D)/model.json | \
		chromdom lrt --test "$$TEST" --fdr "$$FDR" -n "$$DRAWS" -o $@

# The paper standardises each gene across cell lines. With one line there is only its logarithm.
scaled = $(if $(CELL_LINES),z_,log1p_)
add_expression = chromdom join -c "$$EXPRESSION_COLUMN$(if $(CELL_LINES),$(comma)$$CELL_LINES)" \
	--prefix $(scaled) "$$EXPRESSION" $< | \
	chromdom scale $(if $(CELL_LINES),--row-z --undefined missing,--log1p) -c '$(scaled)*'
comma = ,

$(at)/genes.tsv: $(at)/decoded.crs
	chromdom view $< -o $@

$(at)/domains.tsv: $(at)/decoded.crs
	chromdom segment --significant --means --members $< | chromdom view -o $@

$(at)/domains.bed: $(at)/decoded.crs
	chromdom segment --significant $< | chromdom view --format bed -o $@

$(at)/states.tsv: $(at)/decoded.crs
	chromdom segment --significant --table states $< -o $@

$(at)/sizes.tsv: $(at)/decoded.crs
	chromdom segment --significant --table sizes $< -o $@

$(at)/marks.tsv: $(at)/decoded.crs
	chromdom segment --significant --table marks $< -o $@

# Are the domains coherent? A test and its null share a seed, and so their draws.

permute = chromdom permute -n "$$DRAWS" $(if $(filter %-null.tsv,$@),--table null) $< -o $@

$(at)/variance.tsv: $(at)/decoded.crs
	$(permute)

$(at)/variance-null.tsv: $(at)/decoded.crs
	$(permute)

$(at)/expression-variance.tsv: $(at)/decoded.crs
	$(permute) -c "$(scaled)$$EXPRESSION_COLUMN"

$(at)/expression-variance-null.tsv: $(at)/decoded.crs
	$(permute) -c "$(scaled)$$EXPRESSION_COLUMN"

$(at)/kappa.tsv: $(at)/decoded.crs $(call setting,TERMS)
	$(permute) --stat kappa --terms "$$TERMS"

$(at)/kappa-null.tsv: $(at)/decoded.crs $(call setting,TERMS)
	$(permute) --stat kappa --terms "$$TERMS"

$(at)/enrichment.tsv: $(at)/decoded.crs $(call setting,TERMS TERM_NAMES PAPER)
	chromdom enrich --significant $(top) $(terms) $< -o $@

# Do the choices of method matter, and would true states be found?

$(at)/families.tsv: $(at)/decoded.crs
	chromdom describe --table families $< -o $@

$(at)/posterior-agreement.tsv: $(at)/decoded.crs $(OUT)/scores.crs
	chromdom decode --method posterior --model $(@D)/model.json $(OUT)/scores.crs | \
		chromdom compare $< - -o $@

$(at)/kmeans-agreement.tsv: $(at)/decoded.crs
	chromdom cluster -k $* $< | chromdom compare --by state,cluster --match -o $@

$(at)/random-starts.json: $(OUT)/scores.crs $(call setting,STARTS)
	@mkdir -p $(@D)
	chromdom train -k $* -e gaussian --init random --restarts "$$STARTS" $< | \
		chromdom view --format model -o $@

$(at)/random-start-agreement.tsv: $(at)/decoded.crs $(at)/random-starts.json
	chromdom decode --model $(@D)/random-starts.json $(OUT)/scores.crs | chromdom compare $< - -o $@

simulate = chromdom simulate --variance-scale $(1) $< | chromdom train -k $* -e gaussian | \
	chromdom decode | chromdom compare --by true_state,state --match -o $@

$(at)/simulation.tsv: $(at)/decoded.crs
	$(call simulate,1)

$(at)/simulation-doubled.tsv: $(at)/decoded.crs
	$(call simulate,2)

# A second condition, on the first one's scale and under its model. Except in the paper, compare
# confirms each change under a model of the second.

$(OUT)/depths.tsv: $(OUT)/other-scores.crs $(OUT)/scores.crs
	chromdom nb-normalize --reference $(OUT)/scores.crs --table fit $< -o $@

$(at)/other.crs: $(OUT)/other-scores.crs $(at)/model.json
	chromdom nb-normalize --reference $(OUT)/scores.crs $< | \
		chromdom decode --depth none --model $(@D)/model.json -o $@

$(at)/other-genes.tsv: $(at)/other.crs
	chromdom view $< -o $@

$(at)/other-agreement.tsv: $(at)/decoded.crs $(at)/other.crs $(call setting,PAPER)
	chromdom compare $(one_way) $(filter %.crs,$^) -o $@

$(at)/changes.tsv: $(at)/decoded.crs $(at)/other.crs $(call setting,PAPER)
	chromdom compare $(one_way) --significant --table changes $(filter %.crs,$^) -o $@

$(at)/changed-domains.tsv: $(at)/decoded.crs $(at)/other.crs $(call setting,PAPER)
	chromdom compare $(one_way) --significant --table domains $(filter %.crs,$^) -o $@

$(at)/change-enrichment.tsv: $(at)/decoded.crs $(at)/other.crs $(call setting,TERMS TERM_NAMES PAPER)
	chromdom compare $(one_way) --significant --stream $< $(@D)/other.crs | \
		chromdom enrich --by change $(top) $(terms) -o $@

$(at)/report.html: $(at)/decoded.crs $(OUT)/gap.tsv $(addprefix $(at)/,$(drawn:=.tsv)) \
		$(call setting,TERMS OTHER_SHEET OTHER_SAMPLE)
	chromdom report $< $(filter %.tsv,$^) -o $@
