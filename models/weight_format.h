/* How weights are stored: plain, or quantized to 8 or 4 bits. */
#ifndef MODELS_WEIGHT_FORMAT_H
#define MODELS_WEIGHT_FORMAT_H

#include <cjson/cJSON.h>
#include <stdint.h>

#include "sim/base/error.h"

/* The units that multiply the weights, on a GPU that has them. */
typedef enum {
    MATH_PLAIN, /* weights are widened to the model's dtype first */
    MATH_FP8,
    MATH_INT8,
    MATH_FP4
} WeightMath;

typedef struct {
    const char *name;
    double bits; /* per quantized weight, with its share of the scales; 0 is not quantized */
    WeightMath math;
    bool experts_only;
    int32_t scale_block; /* the side of a square of weights that share a scale, or 0 */
} WeightFormat;

#define PLAIN_WEIGHTS ((WeightFormat){.name = "none"})

/* By the name that vLLM's --quantization takes or that a checkpoint gives, or "none". */
bool weight_format_named(const char *name, WeightFormat *format, KvsimError *error);

#endif
