/* Fold changes, -log p-values and coverage, as counts in unknown units.
 *
 * The quasi-likelihood of enrichment.c sees a library's values only over its noise, and the noise
 * of a track is measured in the track's own units. So no scale matters, and a smoothed track, whose
 * neighbouring bins repeat their evidence, counts for no more than its reads. */
#define OF_TRACKS true
#include "enrichment.c" /* NOLINT(bugprone-suspicious-include) */
