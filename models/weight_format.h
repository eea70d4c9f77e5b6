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
    MATH_INT8
} WeightMath;

typedef struct {
    const char *name;
    double bits; /* per quantized weight, with its share of the scales; 0 is not quantized */
    WeightMath math;
    bool experts_only;
    bool quantizes_kv; /* the checkpoint also asks for a narrow KV cache */
    double
        plain_attention_share; /* of the layers, whose attention the checkpoint leaves as it is */
} WeightFormat;

/* By the name that vLLM's --quantization takes, or "none". */
bool weight_format_named(const char *name, WeightFormat *format, KvsimError *error);
/* From a config's `quantization_config`, which may be NULL. */
bool weight_format_of_config(const cJSON *config, int64_t layer_count, WeightFormat *format,
                             KvsimError *error);

#endif
