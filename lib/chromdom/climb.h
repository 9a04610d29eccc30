/* Maximises a smooth function of a few variables inside a box, for updates with no closed form.
 *
 * Each sweep takes a Newton step along every axis, with derivatives from central differences, and
 * then one along the sweep's own displacement, which follows a ridge. A step is halved until it
 * gains, so the function never falls. Variables should be logarithms or logits, and the function a
 * log-likelihood for each unit of weight. It may be called a little outside the box. */
#ifndef CHROMDOM_CLIMB_H
#define CHROMDOM_CLIMB_H

#include "family.h"

#define CD_CLIMB_AXES 4
#define CD_CLIMB_SWEEPS 50
#define CD_CLIMB_PROBE 1e-3
#define CD_CLIMB_STRIDE 2.0 /* the longest step */
#define CD_CLIMB_GAIN 1e-13 /* less than this is rounding */

typedef struct {
    double (*function)(void *context, const double *point);
    void *context;
    size_t axes;
    double low[CD_CLIMB_AXES], high[CD_CLIMB_AXES];
    double point[CD_CLIMB_AXES], height; /* set by cd_climb_start */
} cd_climb;

static inline double cd_logit(double p) { return log(p) - log1p(-p); }
static inline double cd_expit(double x) { return 1 / (1 + exp(-x)); }

/* Moves to the nearest point of the box if that is higher, and says whether it was. */
static inline bool cd_climb_try(cd_climb *climb, const double *point) {
    double inside[CD_CLIMB_AXES] = {0};
    for (size_t i = 0; i < climb->axes; i++)
        inside[i] = cd_family_clamp(point[i], climb->low[i], climb->high[i]);
    double height = climb->function(climb->context, inside);
    if (!(height > climb->height)) return false;
    memcpy(climb->point, inside, sizeof inside);
    climb->height = height;
    return true;
}

static inline void cd_climb_start(cd_climb *climb, const double *point) {
    climb->height = -INFINITY;
    cd_climb_try(climb, point);
}

static inline const double *cd_climb_ahead(const cd_climb *climb, const double *direction,
                                           double step, double *point) {
    for (size_t i = 0; i < climb->axes; i++) point[i] = climb->point[i] + step * direction[i];
    return point;
}

static inline void cd_climb_along(cd_climb *climb, const double *direction) {
    const double probe = CD_CLIMB_PROBE;
    double point[CD_CLIMB_AXES] = {0};
    double ahead = climb->function(climb->context, cd_climb_ahead(climb, direction, probe, point));
    double behind =
        climb->function(climb->context, cd_climb_ahead(climb, direction, -probe, point));
    double slope = (ahead - behind) / (2 * probe);
    double bend = (2 * climb->height - ahead - behind) / (probe * probe);
    double step =
        fabs(slope) < bend * CD_CLIMB_STRIDE ? slope / bend : copysign(CD_CLIMB_STRIDE, slope);
    for (int halving = 0; halving < 8 && step * slope > CD_CLIMB_GAIN; halving++) {
        if (cd_climb_try(climb, cd_climb_ahead(climb, direction, step, point))) return;
        step /= 2;
    }
}

static inline void cd_climb_run(cd_climb *climb) {
    for (int sweep = 0; sweep < CD_CLIMB_SWEEPS; sweep++) {
        double before = climb->height, moved[CD_CLIMB_AXES] = {0}, length = 0;
        for (size_t i = 0; i < climb->axes; i++) {
            double direction[CD_CLIMB_AXES] = {0}, from = climb->point[i];
            direction[i] = 1;
            cd_climb_along(climb, direction);
            moved[i] = climb->point[i] - from;
            length = hypot(length, moved[i]);
        }
        if (!(climb->height - before > 100 * CD_CLIMB_GAIN)) return;
        for (size_t i = 0; i < climb->axes; i++) moved[i] /= length;
        cd_climb_along(climb, moved);
    }
}

#endif
