#include "models/weight_format.h"

#include <strings.h>

#include "sim/base/numbers.h"

/* Narrow formats keep a scale for each group of weights: 16 bits for 128 of them, with a zero point
 * beside it in AWQ and GPTQ; 8 bits for 32 in the MX formats, and for 16 in NVFP4. */
static const struct {
    const char *spellings[6];
    WeightFormat format;
} formats[] = {
    {{"none"}, {.name = "none"}},
    {{"fp8", "fbgemm_fp8", "ptpc_fp8", "fp8_pb_wo", "fp8_per_channel_per_token", "fp8_per_block"},
     {.name = "fp8", .bits = 8, .math = MATH_FP8}},
    {{"mxfp8", "modelopt_mxfp8"}, {.name = "mxfp8", .bits = 8 + 8.0 / 32, .math = MATH_FP8}},
    {{"int8", "w8a8", "w8a8_int8", "w8a8_sq_per_channel"},
     {.name = "int8", .bits = 8, .math = MATH_INT8}},
    {{"w8a16", "int8_per_channel_weight_only", "experts_int8"}, {.name = "int8", .bits = 8}},
    {{"awq", "awq_marlin", "auto_awq", "w4a16_awq"}, {.name = "awq", .bits = 4 + 20.0 / 128}},
    {{"gptq", "gptq_marlin", "auto_gptq", "auto-round", "moe_wna16"},
     {.name = "gptq", .bits = 4 + 20.0 / 128}},
    {{"int4", "w4a16"}, {.name = "int4", .bits = 4 + 16.0 / 128}},
    {{"w4afp8", "w4a8_awq"}, {.name = "int4", .bits = 4 + 16.0 / 128, .math = MATH_FP8}},
    {{"mxfp4", "gpt_oss_mxfp4"},
     {.name = "mxfp4", .bits = 4 + 8.0 / 32, .math = MATH_FP4, .experts_only = true}},
    {{"nvfp4", "modelopt_fp4", "nvfp4_awq", "fp4"},
     {.name = "nvfp4", .bits = 4 + 8.0 / 16, .math = MATH_FP4}},
    {{"w4a16_nvfp4", "nvfp4a16"}, {.name = "nvfp4", .bits = 4 + 8.0 / 16}},
    {{"bitsandbytes"}, {.name = "bitsandbytes", .bits = 4 + 32.0 / 64}},
};

bool weight_format_named(const char *name, WeightFormat *format, KvsimError *error)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        for (size_t k = 0; k < COUNT_OF(formats[i].spellings); k++) {
            if (formats[i].spellings[k] != NULL && strcasecmp(name, formats[i].spellings[k]) == 0) {
                *format = formats[i].format;
                return true;
            }
        }
    }
    return FAIL(error,
                "cannot size weights quantized as \"%.60s\"; the formats are fp8, mxfp8, int8, "
                "int4, awq, gptq, mxfp4, nvfp4 and bitsandbytes",
                name);
}
