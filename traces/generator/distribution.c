#include "traces/generator/distribution.h"

#include <gsl/gsl_randist.h>
#include <math.h>

#include "sim/base/numbers.h"

enum {
    MAX_RESAMPLED_VALUES = 1000000
};

Weights weights_zipf(Arena *arena, size_t count, double exponent)
{
    const Weights weights = {ARENA_ARRAY(arena, double, count), count};
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += pow((double)(i + 1), -exponent);
        weights.running_sums[i] = sum;
    }
    return weights;
}

size_t weights_draw(const Weights *weights, gsl_rng *random)
{
    if (weights->count <= 1) {
        return 0;
    }
    const double drawn = gsl_rng_uniform(random) * weights->running_sums[weights->count - 1];
    size_t first = 0;
    for (size_t left = weights->count; left > 1; left -= left / 2) {
        first += weights->running_sums[first + left / 2 - 1] <= drawn ? left / 2 : 0;
    }
    return first;
}

/* ---- Reading ---- */

static bool read_numbers(Key array, size_t count, double min, double max, double **numbers)
{
    *numbers = ARENA_ARRAY(array.arena, double, count);
    size_t index = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, array.json) {
        /* An item's path is only worth building for a message. */
        const double value = cJSON_GetNumberValue(item);
        (*numbers)[index] = value;
        if (!(value >= min && value <= max)) {
            return key_as_number(key_item(array, item, index), min, max, &(*numbers)[index]);
        }
        index++;
    }
    return true;
}

static bool read_resampled(Key key, double min, double max, Distribution *distribution)
{
    const Key values = key_member(key, "values");
    const Key weights = key_member(key, "weights");
    size_t count = 0;
    double *numbers = NULL;
    if (!key_array(values, MAX_RESAMPLED_VALUES, &count) ||
        !read_numbers(values, count, min, max, &numbers)) {
        return false;
    }
    distribution->values = numbers;
    if (weights.json == NULL) {
        distribution->weights = weights_zipf(key.arena, count, 0);
        return true;
    }
    if (!cJSON_IsArray(weights.json) || (size_t)cJSON_GetArraySize(weights.json) != count) {
        return KEY_FAIL(weights, "must be an array with a weight for each of the %zu values",
                        count);
    }
    if (!read_numbers(weights, count, 0, 1e18, &numbers)) {
        return false;
    }
    for (size_t i = 1; i < count; i++) {
        numbers[i] += numbers[i - 1];
    }
    distribution->weights = (Weights){numbers, count};
    return numbers[count - 1] > 0 || KEY_FAIL(weights, "must not all be 0");
}

static bool read_lognormal(Key key, double min, double max, Distribution *distribution)
{
    const bool by_mean = key_member(key, "mean").json != NULL;
    if (by_mean == (key_member(key, "median").json != NULL)) {
        return KEY_FAIL(key, "a lognormal takes either a mean or a median");
    }
    if (!key_number(key, by_mean ? "mean" : "median", min, max, &distribution->scale) ||
        !key_needs(key, "sigma") || !key_number(key, "sigma", 0, 10, &distribution->shape)) {
        return false;
    }
    distribution->scale *= by_mean ? exp(-distribution->shape * distribution->shape / 2) : 1;
    return true;
}

static bool read_parameters(Key key, double min, double max, Distribution *distribution)
{
    switch (distribution->kind) {
    case DISTRIBUTION_FIXED:
        return key_object(key, "distribution value") && key_needs(key, "value") &&
               key_number(key, "value", min, max, &distribution->scale);
    case DISTRIBUTION_UNIFORM:
        return key_object(key, "distribution min max") && key_needs(key, "min") &&
               key_needs(key, "max");
    case DISTRIBUTION_EXPONENTIAL:
    case DISTRIBUTION_GEOMETRIC:
        return key_object(key, "distribution mean min max") && key_needs(key, "mean") &&
               key_number(key, "mean", distribution->kind == DISTRIBUTION_GEOMETRIC ? 1 : min, max,
                          &distribution->scale);
    case DISTRIBUTION_LOGNORMAL:
        return key_object(key, "distribution mean median sigma min max") &&
               read_lognormal(key, min, max, distribution);
    case DISTRIBUTION_PARETO:
        return key_object(key, "distribution alpha min max") && key_needs(key, "min") &&
               key_needs(key, "alpha") && key_number(key, "alpha", 0.1, 100, &distribution->shape);
    case DISTRIBUTION_RESAMPLED:
        return key_object(key, "distribution values weights min max") &&
               read_resampled(key, min, max, distribution);
    }
    return false;
}

bool distribution_read(Key object, const char *name, double min, double max,
                       Distribution *distribution)
{
    const Key key = key_member(object, name);
    if (key.json == NULL) {
        return true;
    }
    *distribution = (Distribution){.min = min, .max = max};
    if (cJSON_IsNumber(key.json)) {
        return key_as_number(key, min, max, &distribution->scale);
    }
    if (!cJSON_IsObject(key.json)) {
        return KEY_FAIL(key, "must be a number, or an object that names a \"distribution\"");
    }
    int kind = 0;
    if (key_member(key, "distribution").json == NULL) {
        return key_object(key, "distribution value mean median sigma alpha values weights min "
                               "max") &&
               key_needs(key, "distribution");
    }
    if (!key_choice(key, "distribution",
                    "fixed uniform exponential geometric lognormal pareto resampled", &kind)) {
        return false;
    }
    distribution->kind = (DistributionKind)kind;
    return read_parameters(key, min, max, distribution) &&
           key_number(key, "min", min, max, &distribution->min) &&
           key_number(key, "max", distribution->min, max, &distribution->max);
}

/* ---- Drawing ---- */

static double draw_unbounded(const Distribution *distribution, gsl_rng *random)
{
    switch (distribution->kind) {
    case DISTRIBUTION_FIXED:
        break;
    case DISTRIBUTION_UNIFORM:
        return gsl_ran_flat(random, distribution->min, distribution->max);
    case DISTRIBUTION_EXPONENTIAL:
        return gsl_ran_exponential(random, distribution->scale);
    case DISTRIBUTION_GEOMETRIC:
        return gsl_ran_geometric(random, 1 / distribution->scale);
    case DISTRIBUTION_LOGNORMAL:
        return distribution->scale * exp(gsl_ran_gaussian_ziggurat(random, distribution->shape));
    case DISTRIBUTION_PARETO:
        return gsl_ran_pareto(random, distribution->shape, distribution->min);
    case DISTRIBUTION_RESAMPLED:
        return distribution->values[weights_draw(&distribution->weights, random)];
    }
    return distribution->scale;
}

double distribution_draw(const Distribution *distribution, gsl_rng *random)
{
    const double drawn = draw_unbounded(distribution, random);
    return MIN(MAX(drawn, distribution->min), distribution->max);
}

int32_t distribution_draw_whole(const Distribution *distribution, gsl_rng *random)
{
    if (distribution->kind == DISTRIBUTION_UNIFORM) {
        /* Rounding would give each end half a chance. */
        return (int32_t)gsl_ran_flat(random, round(distribution->min),
                                     round(distribution->max) + 1);
    }
    return (int32_t)round(distribution_draw(distribution, random));
}
