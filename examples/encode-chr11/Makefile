# Chromatin states of chromosome 11 in two ENCODE cell lines, from the binarised bins and the hg18
# annotations that come with ChromHMM. README.md describes the results.

CHROMHMM = /usr/share/doc/chromhmm/examples
STATES = 10

SETTINGS = CHROMHMM STATES
include $(subst $() ,\ ,$(strip $(MAKEFILE_LIST:Makefile=../common.mk)))

cells = GM12878 K562
drawn = $(OUT)/overlap.tsv $(OUT)/around-tss.tsv $(OUT)/changes.tsv

all: $(OUT)/report.html $(OUT)/model.json $(OUT)/states.tsv $(cells:%=$(OUT)/%.bed)
	@echo 'Open $<'

$(OUT)/bins.crs: $(call setting,CHROMHMM)
	@[ -d "$$CHROMHMM/SAMPLEDATA_HG18" ] || { echo "$$CHROMHMM has no SAMPLEDATA_HG18: install" \
		"Debian's chromhmm-example, or set CHROMHMM to the folder of ChromHMM's download" >&2; exit 1; }
	chromdom import --format chromhmm "$$CHROMHMM/SAMPLEDATA_HG18" -o $@

$(OUT)/decoded.crs: $(OUT)/bins.crs $(call setting,STATES)
	chromdom train -k "$$STATES" -e bernoulli $< | chromdom decode --method posterior -o $@

$(OUT)/model.json: $(OUT)/decoded.crs
	chromdom view --format model $< -o $@

$(OUT)/states.tsv: $(OUT)/decoded.crs
	chromdom segment --table states $< -o $@

$(OUT)/%.bed: $(OUT)/decoded.crs
	chromdom view --format dense --sample $* $< -o $@

$(OUT)/overlap.tsv: $(OUT)/decoded.crs
	chromdom enrich --bed "$$CHROMHMM/COORDS/hg18" $< -o $@

$(OUT)/around-tss.tsv: $(OUT)/decoded.crs
	chromdom enrich --anchors "$$CHROMHMM/ANCHORFILES/hg18/RefSeqTSS.hg18.txt.gz" $< -o $@

$(OUT)/changes.tsv: $(OUT)/decoded.crs
	chromdom compare --samples GM12878,K562 --table changes $< -o $@

$(OUT)/report.html: $(OUT)/decoded.crs $(drawn)
	chromdom report $^ -o $@
