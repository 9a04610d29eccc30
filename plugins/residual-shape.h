/* The shape of a regression's residuals: a mixture of four normals, with mean 0 and variance 1.
 *
 * A family with only a skewness and a weight of tails would have fewer parameters, but on residuals
 * of any other family its best fit has the wrong mean, by up to a tenth of a standard deviation.
 * The best mixture of normals has the residuals' own mean, whatever their family.
 *
 * Nine numbers give the mixture, and any values are valid. They move the parts' log weights, means
 * and log deviations along three contrasts. At 0 it is the Gauss-Hermite rule, blurred until it can
 * hardly be told from a normal. Its parts are distinct even so, which keeps the fit regular. */
#ifndef CHROMDOM_RESIDUAL_SHAPE_H
#define CHROMDOM_RESIDUAL_SHAPE_H

#include "chromdom/family.h"
#include "chromdom/vector.h"

#define PARTS ((size_t)4)
#define CONTRASTS (PARTS - 1)
#define SHAPE_NUMBERS (3 * CONTRASTS)
#define PART_FIGURES (3 * PARTS)
#define NARROWEST 0.1 /* deviation of a part; a sharp edge would draw one down to 0 */

typedef union {
    struct {
        double log_weight[PARTS], mean[PARTS], log_deviation[PARTS];
    };
    double figures[PART_FIGURES];
} residual_shape;

static residual_shape shape_of(const double *numbers) {
    static const double contrasts[CONTRASTS][PARTS] = {
        {-0.75, -0.25, 0.25, 0.75}, {0.5, -0.5, -0.5, 0.5}, {-0.25, 0.75, -0.75, 0.25}};
    residual_shape shape = {{{-2.2924, 0, 0, -2.2924}, {-2.3344, -0.742, 0.742, 2.3344}, {0}}};
    for (size_t i = 0; i < SHAPE_NUMBERS; i++)
        for (size_t part = 0; part < PARTS; part++)
            shape.figures[i / CONTRASTS * PARTS + part] +=
                cd_family_clamp(numbers[i], -50, 50) * contrasts[i % CONTRASTS][part];
    double total = 0, mean = 0, variance = 0, weight[PARTS];
    for (size_t part = 0; part < PARTS; part++) total += weight[part] = exp(shape.log_weight[part]);
    for (size_t part = 0; part < PARTS; part++) mean += weight[part] / total * shape.mean[part];
    for (size_t part = 0; part < PARTS; part++)
        variance += weight[part] / total *
                    (pow(shape.mean[part] - mean, 2) + exp(2 * shape.log_deviation[part]));
    double shrink = (1 - NARROWEST * NARROWEST) / variance;
    for (size_t part = 0; part < PARTS; part++) {
        shape.log_weight[part] -= log(total);
        shape.mean[part] = (shape.mean[part] - mean) * sqrt(shrink);
        shape.log_deviation[part] =
            log(exp(2 * shape.log_deviation[part]) * shrink + NARROWEST * NARROWEST) / 2;
    }
    return shape;
}

/* The derivatives of the figures by one of the numbers, from central differences. */
static void shape_derivatives(const double *numbers, size_t by, double *derivatives) {
    const double probe = 1e-3;
    double moved[SHAPE_NUMBERS];
    memcpy(moved, numbers, sizeof moved);
    moved[by] = numbers[by] + probe;
    residual_shape ahead = shape_of(moved);
    moved[by] = numbers[by] - probe;
    residual_shape behind = shape_of(moved);
    for (size_t i = 0; i < PART_FIGURES; i++)
        derivatives[i] = (ahead.figures[i] - behind.figures[i]) / (2 * probe);
}

/* A shape, ready for the records. */
typedef struct {
    double level[PARTS], mean[PARTS], shrink[PARTS];
} shape_parts;

static shape_parts parts_of(const double *numbers) {
    residual_shape shape = shape_of(numbers);
    shape_parts parts;
    for (size_t part = 0; part < PARTS; part++) {
        parts.level[part] = shape.log_weight[part] - shape.log_deviation[part];
        parts.mean[part] = shape.mean[part];
        parts.shrink[part] = exp(-shape.log_deviation[part]);
    }
    return parts;
}

/* At a vector of residuals, the density is exp(top) total / sqrt(2 pi). */
typedef struct {
    cd_vector top, total;
    cd_vector share[PARTS];    /* of the total */
    cd_vector distance[PARTS]; /* from each part's mean, in its deviations */
} shape_point;

CD_INLINE shape_point shape_at(const shape_parts *parts, cd_vector residual) {
    shape_point point = {.top = cd_vector_of(-INFINITY)};
    CD_UNROLL
    for (size_t part = 0; part < PARTS; part++) {
        cd_vector distance = (residual - parts->mean[part]) * parts->shrink[part];
        point.distance[part] = distance;
        point.share[part] = parts->level[part] - 0.5 * distance * distance;
        point.top = cd_vector_max(point.top, point.share[part]);
    }
    /* The limit keeps the products of two shares clear of slow subnormal numbers. */
    CD_UNROLL
    for (size_t part = 0; part < PARTS; part++)
        point.total += point.share[part] =
            cd_vector_exp(cd_vector_max(point.share[part] - point.top, cd_vector_of(-100)));
    return point;
}

static double draw_residual(const shape_parts *parts, const cd_plugin_random *random) {
    double left = random->uniform(random->source);
    size_t part = 0;
    while (part + 1 < PARTS && (left -= exp(parts->level[part]) / parts->shrink[part]) > 0) part++;
    return parts->mean[part] + random->normal(random->source) / parts->shrink[part];
}

#endif
